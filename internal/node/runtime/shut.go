//go:build linux

package runtime

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Shut sends a container its stop signal, or SIGKILL if that would have no effect:
// the first process of a namespace gets only the signals that it has asked for.
func (r *Runtime) Shut(ctx context.Context, id string, signal syscall.Signal) error {
	status, err := r.Status(ctx, id)
	if err != nil || status.Finished() {
		return err
	}
	if deaf(status.PID, signal) {
		signal = syscall.SIGKILL
	}
	return r.Signal(ctx, id, signal)
}

func deaf(pid int, signal syscall.Signal) bool {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // A process that has ended is not deaf.
	first, handled := false, uint64(0)
	for line := range strings.Lines(string(text)) {
		switch fields := strings.Fields(line); {
		case len(fields) < 2:
		case fields[0] == "NSpid:":
			first = fields[len(fields)-1] == "1"
		case fields[0] == "SigCgt:", fields[0] == "SigBlk:":
			mask, _ := strconv.ParseUint(fields[1], 16, 64)
			handled |= mask
		}
	}
	return first && handled&(1<<(signal-1)) == 0 && !sigwaiting(pid)
}

// sigwaiting reports a process that takes signals with sigtimedwait, as tini does. Its masks do not show them meanwhile.
func sigwaiting(pid int) bool {
	call, err := os.ReadFile(fmt.Sprintf("/proc/%d/syscall", pid))
	return err != nil || strings.HasPrefix(string(call), fmt.Sprint(unix.SYS_RT_SIGTIMEDWAIT, " "))
}
