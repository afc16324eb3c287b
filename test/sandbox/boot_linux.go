package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// A bootPlan is what init is told by the test that starts it.
type bootPlan struct {
	Cgroups []cgroup
}

// The test program is also the sandbox's init. It turns off here so that no
// TestMain runs, and while it is still locked to its first thread, from which
// the test must inherit the cgroup namespace.
func init() {
	plan, ok := os.LookupEnv(bootVariable)
	if !ok {
		return
	}
	code, err := runInit(plan)
	if err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		code = 1
	}
	os.Exit(code)
}

// runInit returns the test's exit code. When init exits, the kernel kills all that is left.
func runInit(encoded string) (int, error) {
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // any end of the pipe means that nobody waits for us
		os.Exit(1)
	}()
	var plan bootPlan
	if err := json.Unmarshal([]byte(encoded), &plan); err != nil {
		return 0, err
	}
	if err := boot(plan); err != nil {
		return 0, err
	}
	test := exec.Command(os.Args[0], os.Args[1:]...)
	test.Stdout, test.Stderr = os.Stdout, os.Stderr
	if err := test.Start(); err != nil {
		return 0, err
	}
	for {
		var status unix.WaitStatus
		switch pid, err := unix.Wait4(-1, &status, 0, nil); {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return 0, err
		case pid == test.Process.Pid && status.Signaled():
			return 0, fmt.Errorf("the test ended on signal %q", status.Signal())
		case pid == test.Process.Pid:
			return status.ExitStatus(), nil
		}
	}
}

func boot(plan bootPlan) error {
	steps := []func() error{
		func() error { return os.Unsetenv(bootVariable) },
		func() error { return mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") },
		func() error { return joinCgroups(plan.Cgroups) },
		func() error { return mount("proc", "/proc", "proc", 0, "") },
		func() error { return mount("sysfs", "/sys", "sysfs", 0, "") },
		func() error { return mountCgroups(plan.Cgroups) },
		func() error { return mount("run", "/run", "tmpfs", 0, "mode=755") },
		overlayEtc,
		// As systemd leaves it. The peers are new, so nothing propagates to the machine.
		func() error { return mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "") },
		func() error { return unix.Sethostname([]byte(Hostname)) },
		makeSwitch,
		func() error { return plugIn(Address) },
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// stateDir holds what the sandbox keeps for itself, inside.
const stateDir = "/run/sandbox"

// overlayEtc lets a test write to /etc, and replaces the files that describe the machine's network.
func overlayEtc() error {
	upper, work := filepath.Join(stateDir, "etc"), filepath.Join(stateDir, "etc-work")
	err := errors.Join(
		os.MkdirAll(upper, 0o755),
		os.MkdirAll(work, 0o755),
		os.WriteFile(filepath.Join(upper, "resolv.conf"), []byte("nameserver "+Resolver+"\n"), 0o644),
		os.WriteFile(filepath.Join(upper, "hosts"), []byte("127.0.0.1 localhost\n"+Address+" "+Hostname+"\n"), 0o644),
	)
	if err != nil {
		return err
	}
	return mount("etc", "/etc", "overlay", 0, "lowerdir=/etc,upperdir="+upper+",workdir="+work)
}

func mount(source, target, filesystem string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, filesystem, flags, options); err != nil {
		return fmt.Errorf("mount %s %s: %w", filesystem, target, err)
	}
	return nil
}
