package sandbox

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	// bootVariable holds a bootPlan, and makes the test program act as init.
	bootVariable = "YAWL_SANDBOX_BOOT"
	// outcomeVariable is set inside a sandbox. It names the file through which
	// the test tells a pass from a skip, and both from not having run at all.
	outcomeVariable = "YAWL_SANDBOX_OUTCOME"

	ran     = "ran"
	skipped = "skipped"
)

// Enter runs the calling test or subtest again, alone, in a new sandbox.
//
// Inside it returns true, and the test goes on. Outside it returns false once
// that run has ended, having taken over its output and result. What the test
// does before Enter therefore happens twice.
func Enter(t *testing.T, options ...Option) bool {
	t.Helper()
	if file := os.Getenv(outcomeVariable); file != "" {
		t.Cleanup(func() {
			outcome := ran
			if t.Skipped() {
				outcome = skipped
			}
			if err := os.WriteFile(file, []byte(outcome), 0o600); err != nil {
				t.Error(err)
			}
		})
		return true
	}
	if os.Geteuid() != 0 {
		Skip(t, "this test needs root, to make a sandbox")
	}
	var l limits
	for _, option := range options {
		option(&l)
	}
	switch outcome, err := rerun(t, l); {
	case err != nil:
		t.Errorf("in the sandbox: %v", err)
	case outcome == skipped:
		Skip(t, "the test skipped itself in the sandbox")
	}
	return false
}

func rerun(t *testing.T, l limits) (outcome string, err error) {
	file := filepath.Join(t.TempDir(), "outcome")
	output := t.Output()
	if err := run(l, testFlags(t), output, output, outcomeVariable+"="+file); err != nil {
		return "", err
	}
	written, err := os.ReadFile(file)
	if err != nil {
		return "", fmt.Errorf("the test did not run: %w", err)
	}
	return string(written), nil
}

// Run runs this program again, with args, in a new sandbox. It is Enter for a program that is not a test.
func Run(args []string, stdout, stderr io.Writer) error {
	if os.Geteuid() != 0 {
		return errors.New("making a sandbox needs root")
	}
	return run(limits{}, args, stdout, stderr)
}

func run(l limits, args []string, stdout, stderr io.Writer, env ...string) (err error) {
	// The name is short because a unix socket's path is limited to 108 bytes.
	// The directory is removed from out here, where nothing is mounted in it.
	dir, err := os.MkdirTemp("", "sandbox")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	groups, err := makeCgroups(filepath.Base(dir), l)
	defer func() { err = errors.Join(err, removeCgroups(groups)) }()
	if err != nil {
		return err
	}
	plan, err := json.Marshal(bootPlan{Cgroups: groups})
	if err != nil {
		return err
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(program, args...)
	cmd.Env = append(append(os.Environ(), env...), bootVariable+"="+string(plan), "TMPDIR="+dir)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
	}
	// Init reads this pipe to its end, which comes when this process dies.
	if _, err := cmd.StdinPipe(); err != nil {
		return err
	}
	return cmd.Run()
}

// testFlags selects t alone, and passes on what was asked of this run.
func testFlags(t *testing.T) []string {
	levels := strings.Split(t.Name(), "/")
	for i, name := range levels {
		levels[i] = "^" + regexp.QuoteMeta(name) + "$"
	}
	if asked := strings.Split(flag.Lookup("test.run").Value.String(), "/"); len(asked) > len(levels) {
		levels = append(levels, asked[len(levels):]...)
	}
	flags := []string{
		"-test.run=" + strings.Join(levels, "/"),
		fmt.Sprint("-test.v=", testing.Verbose()),
		fmt.Sprint("-test.short=", testing.Short()),
	}
	if deadline, ok := t.Deadline(); ok {
		// Time out first, because the goroutines worth seeing are inside.
		flags = append(flags, fmt.Sprint("-test.timeout=", time.Until(deadline)*9/10))
	}
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") {
			flags = append(flags, fmt.Sprintf("-%s=%s", f.Name, f.Value))
		}
	})
	return flags
}

// onOwnThread calls f on a thread that ends afterwards, so f may move it to other namespaces.
func onOwnThread(f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if syscall.Gettid() == syscall.Getpid() {
			// /proc/self shows the first thread's namespaces, and that thread never ends.
			defer runtime.UnlockOSThread()
			done <- onOwnThread(f)
			return
		}
		done <- f()
	}()
	return <-done
}
