//go:build linux

package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
)

// attempts is how many supervisors may die under one request before it fails.
const attempts = 3

// A Client talks to the supervisor of one directory, and starts one when there
// is none. Every request but Attach and Exec is safe to repeat, and is repeated if the
// supervisor dies under it. Only one process at a time may use a directory.
type Client struct {
	dir     string
	log     string
	dialing sync.Mutex
}

// NewClient returns the client for the bundles in dir. A supervisor that it starts reports its own troubles to the file log.
func NewClient(dir, log string) *Client { return &Client{dir: dir, log: log} }

// Start runs a task, unless that has been done before. A task that the runtime
// refuses is no error: its status has a StartError.
func (c *Client) Start(ctx context.Context, task Task) (Status, error) {
	return c.call(ctx, request{Op: opStart, Task: task})
}

// Status tells what has become of a task.
func (c *Client) Status(ctx context.Context, id string) (Status, error) {
	return c.call(ctx, request{Op: opStatus, Task: Task{ID: id}})
}

// Wait returns when a task has finished.
func (c *Client) Wait(ctx context.Context, id string) (Status, error) {
	return c.call(ctx, request{Op: opWait, Task: Task{ID: id}})
}

// Signal sends sig to the first process of a task, if it still runs.
func (c *Client) Signal(ctx context.Context, id string, sig syscall.Signal) error {
	_, err := c.call(ctx, request{Op: opSignal, Task: Task{ID: id}, Signal: sig})
	return err
}

// Forget drops a finished task, whose bundle must be gone.
func (c *Client) Forget(ctx context.Context, id string) error {
	if _, err := c.call(ctx, request{Op: opForget, Task: Task{ID: id}}); !errors.Is(err, ErrUnknown) {
		return err
	}
	return nil
}

// Quit ends the supervisor, if there is one, and waits until it has gone.
func (c *Client) Quit(ctx context.Context) error {
	conn, err := c.connect()
	if absent(err) {
		return nil
	} else if err != nil {
		return err
	}
	s := newSession(ctx, conn)
	defer s.close()
	if _, err := s.ask(request{Op: opQuit}); err == nil {
		<-hungUp(conn)
	}
	return ctx.Err()
}

// Streams are a client's ends of a container's standard streams. Any may be nil.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
	// Resize is never closed.
	Resize <-chan Size
	// Started is called once the runtime has started the command of an Exec.
	Started func()
}

// Attach connects streams to a task, until it ends or the client's input does.
// The input of a task with StdinOnce ends with the client's.
func (c *Client) Attach(ctx context.Context, id string, streams Streams) error {
	conn, err := c.dial()
	if err != nil {
		return err
	}
	// The session outlasts ctx for as long as it takes to say that input has ended.
	s := newSession(context.WithoutCancel(ctx), conn)
	defer s.close()
	r, err := s.ask(request{Op: opAttach, Task: Task{ID: id}})
	if err != nil {
		return err
	}
	if err := r.err(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer s.close()
		s.forward(ctx, streams)
	}()
	for {
		var f frame
		if s.in.Decode(&f) != nil {
			return ctx.Err()
		}
		to := streams.Out
		if f.Stderr {
			to = streams.Err
		}
		if to == nil {
			continue
		}
		if _, err := to.Write(f.Data); err != nil {
			return err
		}
	}
}

func (c *Client) call(ctx context.Context, req request) (Status, error) {
	for attempt := 1; ; attempt++ {
		conn, err := c.dial()
		if err != nil {
			return Status{}, err
		}
		s := newSession(ctx, conn)
		r, err := s.ask(req)
		s.close()
		switch {
		case err == nil:
			return r.Status, r.err()
		case ctx.Err() != nil:
			return Status{}, ctx.Err()
		case attempt == attempts:
			return Status{}, fmt.Errorf("the supervisor keeps ending, see %s: %w", c.log, err)
		}
	}
}

func (r reply) err() error {
	switch {
	case r.Unknown:
		return ErrUnknown
	case r.Error != "":
		return errors.New(r.Error)
	}
	return nil
}

// Ensure starts the supervisor if there is none, without waiting for it.
func (c *Client) Ensure() error {
	conn, err := c.dial()
	if err != nil {
		return err
	}
	return conn.Close()
}

func (c *Client) dial() (net.Conn, error) {
	c.dialing.Lock()
	defer c.dialing.Unlock()
	conn, err := c.connect()
	if !absent(err) {
		return conn, err
	}
	if err := c.spawn(); err != nil {
		return nil, fmt.Errorf("starting the supervisor: %w", err)
	}
	return c.connect()
}

func absent(err error) bool {
	return errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED)
}

func (c *Client) connect() (net.Conn, error) {
	dir, err := os.Open(c.dir)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return net.Dial("unix", shortPath(dir, socketName))
}

func (c *Client) spawn() error {
	dir, err := os.Open(c.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := os.Remove(filepath.Join(c.dir, socketName)); err != nil && !os.IsNotExist(err) {
		return err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: shortPath(dir, socketName)})
	if err != nil {
		return err
	}
	listener.SetUnlinkOnClose(false)
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		return err
	}
	defer socket.Close()
	log, err := os.OpenFile(c.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()

	// /proc/self/exe is this very program, even if its file has been replaced.
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{programName, c.dir}, Dir: "/",
		Stderr: log, ExtraFiles: []*os.File{socket},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }() // Its end shows as broken connections.
	return nil
}

// A session is one connection, which ends with its context.
type session struct {
	in    *json.Decoder
	out   *json.Encoder
	close func()
}

func newSession(ctx context.Context, conn net.Conn) *session {
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	return &session{json.NewDecoder(conn), json.NewEncoder(conn), func() {
		stop()
		conn.Close()
	}}
}

func (s *session) ask(req request) (r reply, err error) {
	if err := s.out.Encode(req); err != nil {
		return r, err
	}
	err = s.in.Decode(&r)
	return r, err
}

// forward sends input and changes of size until ctx ends.
func (s *session) forward(ctx context.Context, streams Streams) {
	input := make(chan frame)
	if streams.In != nil {
		go readFrames(ctx, streams.In, input)
		defer func() { _ = s.out.Encode(frame{EOF: true}) }() // a client that is cut off has ended its input too
	}
	for {
		var f frame
		select {
		case <-ctx.Done():
			return
		case f = <-input:
		case size := <-streams.Resize:
			f.Resize = &size
		}
		if s.out.Encode(f) != nil {
			<-ctx.Done() // The container has ended, and its last output may still be on the way.
			return
		}
	}
}

func readFrames(ctx context.Context, from io.Reader, to chan<- frame) {
	for {
		data := make([]byte, 16<<10)
		n, err := from.Read(data)
		if n == 0 && err == nil {
			continue
		}
		select {
		case to <- frame{Data: data[:n], EOF: n == 0}:
		case <-ctx.Done():
			return
		}
		if n == 0 {
			return
		}
	}
}
