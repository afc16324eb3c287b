//go:build linux

package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/yawl-dev/yawl/internal/base/slack"
)

// stragglers is how long a command's output is awaited after its end, since a child of it may hold the pipe.
const stragglers = 2 * time.Second

// An execution is a further process in a container. The supervisor is only its
// parent: the client has the other ends of its pipes, or its terminal.
type execution struct {
	Dir   string    `json:"Dir"`
	Flags []string  `json:"Flags"`
	Stdio [3]string `json:"Stdio"`
}

// run answers once when the process has started, and again when it has ended. It kills the process if the client goes.
func (e *execution) run(r *reaper, task Task, client net.Conn, answer func(reply)) {
	pid, exited, err := e.launch(r, task)
	if err != nil {
		answer(reply{Error: err.Error()})
		return
	}
	answer(reply{})
	select {
	case status := <-exited:
		answer(reply{Status: Status{ExitCode: exitCode(status)}})
	case <-hungUp(client):
		// Its children are in its group, unless they have left that on purpose.
		if unix.Kill(-pid, unix.SIGKILL) != nil {
			_ = unix.Kill(pid, unix.SIGKILL) // fails only if it has just ended
		}
	}
}

func (e *execution) launch(r *reaper, task Task) (pid int, exited <-chan unix.WaitStatus, err error) {
	var stdio [3]*os.File
	defer func() { closeAll(stdio[:]...) }()
	for fd, mode := range [...]int{unix.O_RDONLY, unix.O_WRONLY, unix.O_WRONLY} {
		if stdio[fd], err = openBlocking(e.Stdio[fd], mode); err != nil {
			return 0, nil, err
		}
	}
	defer r.launching()()
	in := invocation{task: task, dir: e.Dir, stdio: stdio, slack: slack.Usual}
	if pid, err = r.detach(in, append([]string{"exec", "--detach"}, e.Flags...)...); err != nil {
		return 0, nil, err
	}
	return pid, r.exit(pid), nil
}

// A Command is a process to run in a container.
type Command struct {
	// Process is the file that describes it to the runtime, and TTY is what that says of a terminal.
	Process string
	TTY     bool
	// Dir is an empty folder for the runtime's files.
	Dir string
}

// Exec runs a command in a task's container, and kills it if ctx ends.
// A command that cannot be started is an error, and one that fails is not.
func (c *Client) Exec(ctx context.Context, id string, command Command, streams Streams) (exitCode int, err error) {
	e := &execution{Dir: command.Dir, Flags: []string{"--process", command.Process}, Stdio: [3]string{os.DevNull, os.DevNull, os.DevNull}}
	var ours, theirs [3]*os.File
	defer func() { closeAll(append(ours[:], theirs[:]...)...) }()
	var terminal *console
	if command.TTY {
		if terminal, err = newConsole(command.Dir); err != nil {
			return 0, err
		}
		defer terminal.close()
		e.Flags = append(e.Flags, terminal.flags()...)
	} else {
		for fd := range ours {
			if ours[fd], theirs[fd], err = os.Pipe(); err != nil {
				return 0, err
			}
			if fd == 0 {
				ours[fd], theirs[fd] = theirs[fd], ours[fd]
			}
			e.Stdio[fd] = pathOf(theirs[fd])
		}
	}

	conn, err := c.dial()
	if err != nil {
		return 0, err
	}
	s := newSession(ctx, conn)
	defer s.close()
	failure := func(err error) error {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return fmt.Errorf("the supervisor ended while the command ran: %w", err)
	}
	r, err := s.ask(request{Op: opExec, Task: Task{ID: id}, Exec: e})
	if err != nil {
		return 0, failure(err)
	}
	if err := r.err(); err != nil {
		return 0, err
	}
	if streams.Started != nil {
		streams.Started()
	}
	closeAll(theirs[:]...)
	if command.TTY {
		if ours[1], err = terminal.receive(); err != nil {
			return 0, err
		}
	}

	finish := streams.connect(ours)
	if err := s.in.Decode(&r); err != nil {
		finish(0)
		return 0, failure(err)
	}
	finish(stragglers)
	return r.Status.ExitCode, nil
}

// connect copies between the streams and a command's files, of which a terminal
// has only the second. finish returns when all output has been passed on.
func (s Streams) connect(files [3]*os.File) (finish func(patience time.Duration)) {
	go func() {
		defer files[0].Close()
		if s.In != nil {
			_, _ = io.Copy(cmp.Or(files[0], files[1]), s.In) // fails if the command ends first
		}
	}()
	ended := make(chan struct{})
	go func() {
		for {
			select {
			case <-ended:
				return
			case size := <-s.Resize:
				resize(files[1], size)
			}
		}
	}()
	var copying sync.WaitGroup
	var writing sync.Mutex // Both may go to one writer.
	for from, to := range map[*os.File]io.Writer{files[1]: s.Out, files[2]: s.Err} {
		copying.Go(func() {
			pump(from, func(data []byte) {
				writing.Lock()
				defer writing.Unlock()
				if to == nil {
					return
				}
				if _, err := to.Write(data); err != nil {
					go from.Close() // The command learns of it as it would in a pipeline.
				}
			})
		})
	}
	return func(patience time.Duration) {
		close(ended)
		finishBy(time.Now().Add(patience), files[1], files[2])
		copying.Wait()
	}
}
