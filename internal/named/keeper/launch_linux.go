package keeper

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime/debug"
	"syscall"

	"github.com/yawl-dev/yawl/internal/base/detached"
	"github.com/yawl-dev/yawl/internal/cluster/datadir"
)

// The names under which yawl runs as something else.
const (
	keeperName  = "yawl-keeper"
	removerName = "yawl-remove"
)

// The program turns off here, while the main goroutine still holds the first thread. No other
// goroutine can get that thread, so none can move it to another namespace.
func init() {
	passGate()
	if len(os.Args) != 2 {
		return
	}
	var err error
	switch os.Args[0] {
	case keeperName:
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(100) // The program starts with more, for a server's sake.
		}
		err = keep(datadir.Dir(os.Args[1]))
	case removerName:
		err = os.RemoveAll(os.Args[1])
	default:
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Launch starts the keeper of the cluster in dir. It calls prepare before the keeper has done anything.
func Launch(dir datadir.Dir, prepare func(pid int) error) error {
	log, err := detached.OpenLog(dir.Path(datadir.Log))
	if err != nil {
		return err
	}
	defer log.Close()
	outcome, report, err := os.Pipe()
	if err != nil {
		return err
	}
	defer outcome.Close()
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{keeperName, string(dir)}, Dir: string(dir), Env: []string{detached.Setting},
		Stdout: log, Stderr: log,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true, Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS},
	}
	err = startAsRoot(cmd, report, prepare)
	_ = report.Close()
	if err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }() // `yawl run` outlives its keeper
	err = detached.Await(outcome)
	if errors.Is(err, detached.ErrSilent) {
		return fmt.Errorf("the cluster's first process ended while starting: see %s", log.Name())
	}
	return err
}

// RunAsRoot runs cmd, which must be yawl, as root of a user namespace with the ids of this user's clusters.
func RunAsRoot(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	if err := startAsRoot(cmd, nil, func(int) error { return nil }); err != nil {
		return err
	}
	return cmd.Wait()
}

// RemoveAll also removes the files of subordinate ids, which their user cannot.
func RemoveAll(path string) error {
	err := os.RemoveAll(path)
	if !errors.Is(err, fs.ErrPermission) || os.Geteuid() == 0 {
		return err
	}
	if err := RunAsRoot(&exec.Cmd{Path: "/proc/self/exe", Args: []string{removerName, path}, Stderr: os.Stderr}); err != nil {
		return fmt.Errorf("remove %s: %w", path, err)
	}
	return nil
}
