//go:build linux

package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/yawl-dev/yawl/internal/base/memory"
	"github.com/yawl-dev/yawl/internal/base/slack"
)

// listenerFD is where a supervisor finds its socket. The client opens it, so
// that requests can queue up while the process is still starting.
const listenerFD = 3

type server struct {
	dir    string
	reaper *reaper
	quit   func()

	mu        sync.Mutex
	processes map[string]*process
}

// programName is the argv[0] under which a Client runs this program again, to be the supervisor.
const programName = "yawl-supervisor"

// A supervisor takes over its process before main, and before the packages of
// the Kubernetes API have filled its heap: Go initializes this one early, since
// it imports next to nothing. Keep it so.
func init() {
	if len(os.Args) != 2 || os.Args[0] != programName {
		return
	}
	if err := supervise(os.Args[1]); err != nil {
		slog.Error("the supervisor cannot go on", "error", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// supervise looks after the bundles in dir, until a client tells it to quit.
func supervise(dir string) error {
	_ = os.WriteFile("/proc/self/comm", []byte(programName), 0) // or else `top` calls it "exe"
	inherited := os.NewFile(listenerFD, socketName)
	listener, err := net.FileListener(inherited)
	if err != nil {
		return fmt.Errorf("the supervisor is started by `yawl up`, not by hand: %w", err)
	}
	inherited.Close()
	// The runtime detaches from each container, which then becomes a child of this process.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("becoming the parent of containers: %w", err)
	}
	slack.Interrupt() // Containers would inherit the server's patience.
	debug.SetGCPercent(25)
	go memory.GiveBack(context.Background())

	stopped := make(chan error, 1)
	stop := func(err error) {
		select {
		case stopped <- err:
		default:
		}
	}
	s := &server{dir: dir, reaper: newReaper(), quit: func() { stop(nil) }, processes: map[string]*process{}}
	if err := s.adoptAll(); err != nil {
		return err
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				stop(err)
				return
			}
			go s.serve(conn)
		}
	}()
	return <-stopped
}

func (s *server) adoptAll() error {
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		switch p, err := adopt(filepath.Join(s.dir, entry.Name())); {
		case err == nil:
			s.processes[entry.Name()] = p
		case !os.IsNotExist(err):
			slog.Error("cannot adopt a container", "id", entry.Name(), "error", err)
		}
	}
	return nil
}

func (s *server) serve(conn net.Conn) {
	defer conn.Close()
	in, out := json.NewDecoder(conn), json.NewEncoder(conn)
	var req request
	if in.Decode(&req) != nil {
		return
	}
	// A reply that cannot be sent has lost its client, which will ask again.
	answer := func(r reply) { _ = out.Encode(r) }

	if req.Op == opQuit {
		answer(reply{})
		s.quit()
		select {} // The client takes the end of the connection for the end of the process.
	}
	p := s.find(req)
	if p == nil {
		answer(reply{Unknown: true})
		return
	}
	<-p.launched

	var err error
	switch req.Op {
	case opStart, opStatus:
	case opWait:
		select {
		case <-p.finished:
		case <-hungUp(conn):
			return
		}
	case opSignal:
		err = p.signal(req.Signal)
	case opExec:
		req.Exec.run(s.reaper, p.task, conn, answer)
		return
	case opForget:
		s.mu.Lock()
		delete(s.processes, req.Task.ID)
		s.mu.Unlock()
	case opAttach:
		if !p.status().Finished() {
			p.attach(conn, in, out)
			return
		}
		// On an error kubectl turns to the log.
		err = errors.New("container is not running")
	default:
		err = fmt.Errorf("this supervisor is too old for %q: restart the cluster with `yawl down` and `yawl up`", req.Op)
	}
	if err != nil {
		answer(reply{Error: err.Error()})
		return
	}
	answer(reply{Status: p.status()})
}

// find returns the process that req is about, after launching it if req is the first to ask for that.
func (s *server) find(req request) *process {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.processes[req.Task.ID]
	if p == nil && req.Op == opStart {
		p = newProcess(filepath.Join(s.dir, req.Task.ID), record{Task: req.Task})
		s.processes[req.Task.ID] = p
		go p.run(s.reaper)
	}
	return p
}

func hungUp(conn io.Reader) <-chan struct{} {
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		for b := make([]byte, 1); ; {
			if _, err := conn.Read(b); err != nil {
				return
			}
		}
	}()
	return gone
}
