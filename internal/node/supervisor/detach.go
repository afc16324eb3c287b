//go:build linux

package supervisor

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
)

// detach runs a command of the task's runtime, and returns the process that this
// leaves behind. The runtime's own files go to dir. A launch must be under way.
func (r *reaper) detach(task Task, dir string, command []string, stdio [3]*os.File) (pid int, err error) {
	pidFile, logFile := filepath.Join(dir, "pid"), filepath.Join(dir, "runtime.log")
	argv := slices.Concat(task.Runtime, []string{"--log", logFile, "--log-format", "json"}, command, []string{"--detach", "--pid-file", pidFile, task.ID})
	runtime, err := syscall.ForkExec(argv[0], argv, &syscall.ProcAttr{
		Dir:   dir,
		Env:   []string{"GOMAXPROCS=1"}, // runc does one thing at a time, and further threads would only spin
		Files: []uintptr{stdio[0].Fd(), stdio[1].Fd(), stdio[2].Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL},
	})
	if err != nil {
		return 0, fmt.Errorf("running %s: %w", argv[0], err)
	}
	if code := exitCode(<-r.exit(runtime)); code != 0 {
		if message := lastError(logFile); message != "" {
			return 0, errors.New(message)
		}
		return 0, fmt.Errorf("%s ended with status %d", filepath.Base(argv[0]), code)
	}
	text, err := os.ReadFile(pidFile)
	if err != nil {
		return 0, err
	}
	if pid, _ = strconv.Atoi(string(bytes.TrimSpace(text))); pid <= 1 {
		return 0, fmt.Errorf("the runtime gave %q for a pid", text)
	}
	return pid, nil
}

func lastError(logFile string) (message string) {
	data, _ := os.ReadFile(logFile) // A runtime with nothing to say may leave no file.
	for line := range bytes.Lines(data) {
		var entry struct{ Level, Msg string }
		if json.Unmarshal(line, &entry) == nil && entry.Level == "error" {
			message = entry.Msg
		}
	}
	return message
}
