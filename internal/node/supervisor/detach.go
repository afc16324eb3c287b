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
	"time"

	"github.com/yawl-dev/yawl/internal/base/slack"
)

// An invocation is one run of a task's runtime. A launch must be under way.
type invocation struct {
	task Task
	// dir takes the runtime's own files.
	dir   string
	stdio [3]*os.File
	slack time.Duration
}

// detach returns the process that the command leaves behind.
func (r *reaper) detach(in invocation, command ...string) (pid int, err error) {
	pidFile := filepath.Join(in.dir, "pid")
	if err := r.invoke(in, append(command, "--pid-file", pidFile)...); err != nil {
		return 0, err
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

func (r *reaper) invoke(in invocation, command ...string) (err error) {
	logFile := filepath.Join(in.dir, "runtime.log")
	argv := slices.Concat(in.task.Runtime, []string{"--log", logFile, "--log-format", "json"}, command, []string{in.task.ID})
	attributes := &syscall.ProcAttr{
		Dir:   in.dir,
		Env:   []string{"GOMAXPROCS=1"}, // runc does one thing at a time, and further threads would only spin
		Files: []uintptr{in.stdio[0].Fd(), in.stdio[1].Fd(), in.stdio[2].Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL},
	}
	var runtime int
	slack.During(in.slack, func() { runtime, err = syscall.ForkExec(argv[0], argv, attributes) })
	if err != nil {
		return fmt.Errorf("running %s: %w", argv[0], err)
	}
	code := exitCode(<-r.exit(runtime))
	if code == 0 {
		return nil
	}
	if message := lastError(logFile); message != "" {
		return errors.New(message)
	}
	return fmt.Errorf("%s ended with status %d", filepath.Base(argv[0]), code)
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
