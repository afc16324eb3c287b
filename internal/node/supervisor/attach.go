//go:build linux

package supervisor

import (
	"encoding/json"
	"net"
	"sync"
	"time"
)

// patience is how long a client that does not read may hold up a container's output.
const patience = 30 * time.Second

// An audience is the clients that are attached to a container.
type audience struct {
	mu      sync.Mutex
	members map[net.Conn]*json.Encoder
}

// join greets a client. It does so under the lock, so that the client gets all output from then on.
func (a *audience) join(conn net.Conn, out *json.Encoder) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.members == nil {
		a.members = map[net.Conn]*json.Encoder{}
	}
	a.members[conn] = out
	return out.Encode(reply{})
}

func (a *audience) leave(conn net.Conn) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.members, conn)
}

func (a *audience) send(f frame) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for conn, out := range a.members {
		if conn.SetWriteDeadline(time.Now().Add(patience)) != nil || out.Encode(f) != nil {
			conn.Close()
			delete(a.members, conn)
		}
	}
}

// attach connects a client to the container until one of them ends.
func (p *process) attach(conn net.Conn, in *json.Decoder, out *json.Encoder) {
	defer p.stdio.audience.leave(conn)
	if p.stdio.audience.join(conn, out) != nil {
		return
	}
	detached := make(chan struct{})
	go func() {
		defer close(detached)
		p.stdio.follow(in)
	}()
	select {
	case <-detached:
	case <-p.finished:
	}
}

// follow carries out a client's frames, and returns when the client is done.
func (s *stdio) follow(in *json.Decoder) {
	for {
		var f frame
		switch {
		case in.Decode(&f) != nil:
			return
		case f.Resize != nil:
			resize(s.stdout, *f.Resize)
		case s.stdin == nil:
		case !f.EOF:
			_, _ = s.stdin.Write(f.Data) // fails once input is closed, and output is still worth following then
		case s.task.StdinOnce && !s.task.TTY:
			s.stdin.Close()
		default:
			return // The container's input stays open for the next client.
		}
	}
}
