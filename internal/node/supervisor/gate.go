//go:build linux

package supervisor

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/yawl-dev/yawl/internal/base/slack"
)

// runc is two Go programs, and a tenth of a container's cost would go to their monitor threads' naps. Timer slack
// spares them that, but the container must not inherit it. So runc only creates the container, whose first
// process then waits at a gate. It gets the usual slack there, and is let through without a third program.

// gatePatience is the time between looks at a process that has not passed its gate.
const gatePatience = 100 * time.Millisecond

// start returns the task's first process once that runs.
func (r *reaper) start(task Task, bundle string, flags []string, stdio [3]*os.File) (pid int, err error) {
	flags = append([]string{"--bundle", bundle}, flags...)
	in := invocation{task: task, dir: bundle, stdio: stdio, slack: slack.Usual}
	if task.Gate == "" || !slack.CanSet() {
		return r.detach(in, append([]string{"run", "--detach"}, flags...)...)
	}
	in.slack = slack.Runtime
	if pid, err = r.detach(in, append([]string{"create"}, flags...)...); err != nil {
		return 0, err
	}
	if err := r.letRun(in, pid); err != nil {
		_ = unix.Kill(pid, unix.SIGKILL) // it may have ended
		return 0, fmt.Errorf("starting the container that the runtime has created: %w", err)
	}
	return pid, nil
}

func (r *reaper) letRun(in invocation, pid int) error {
	if err := slack.Set(pid, slack.Usual); err != nil {
		return err
	}
	gate, err := os.OpenFile(in.task.Gate, os.O_RDWR, 0) // To open it only for reading would wait for ever if the process has ended.
	if err != nil {
		return r.invoke(in, "start") // runc has always had the FIFO, but does not promise it.
	}
	defer gate.Close()
	return letThrough(gate, pid)
}

// letThrough does what `runc start` would: the process waits to write one byte to a FIFO, and counts as running once that is gone.
func letThrough(gate *os.File, pid int) error {
	for ended := false; ; ended = hasEnded(pid) {
		if err := gate.SetReadDeadline(time.Now().Add(gatePatience)); err != nil {
			return err
		}
		switch _, err := gate.Read(make([]byte, 1)); {
		case err == nil:
			return os.Remove(gate.Name())
		case !errors.Is(err, os.ErrDeadlineExceeded):
			return err
		case ended:
			return errors.New("it ended before it could run its command")
		}
	}
}

func hasEnded(pid int) bool {
	fields := stat(pid)
	return fields == nil || fields[statState] == "Z"
}
