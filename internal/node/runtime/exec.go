//go:build linux

package runtime

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/yawl-dev/yawl/internal/node/supervisor"
)

// stragglers is how long a command's output is awaited after its end, since a child of it may hold the pipe.
const stragglers = 2 * time.Second

// Exec runs a command in a container, as the container's user, and kills it if ctx ends.
// A command that cannot be started is an error, and one that fails is not.
func (r *Runtime) Exec(ctx context.Context, id string, argv []string, streams supervisor.Streams, tty bool) (exitCode int, err error) {
	dir, err := os.MkdirTemp(r.bundle(id), "exec")
	if os.IsNotExist(err) {
		return 0, errors.New("container is not running")
	} else if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	processFile, pidFile, logFile := filepath.Join(dir, "process.json"), filepath.Join(dir, "pid"), filepath.Join(dir, "log")
	p, err := r.describeExec(id, processFile, argv, tty)
	if err != nil {
		return 0, err
	}

	line := slices.Concat(r.command(p), supervisor.LogFlags(logFile), []string{"exec", "--process", processFile, "--pid-file", pidFile, id})
	cmd := exec.CommandContext(ctx, line[0], line[1:]...)
	cmd.Env, cmd.SysProcAttr, cmd.WaitDelay = []string{}, &syscall.SysProcAttr{Setsid: true}, stragglers
	cmd.Cancel = func() error {
		text, _ := os.ReadFile(pidFile)
		pid, _ := strconv.Atoi(string(bytes.TrimSpace(text)))
		if pid <= 0 {
			return unix.Kill(-cmd.Process.Pid, unix.SIGKILL) // The runtime has not got that far.
		}
		// The command leads a group of its own. The runtime, which is its parent, then collects it and ends.
		if unix.Kill(-pid, unix.SIGKILL) != nil {
			return unix.Kill(pid, unix.SIGKILL)
		}
		return nil
	}
	if tty {
		err = runOnTerminal(cmd, streams)
	} else {
		err = runOnPipes(cmd, streams)
	}

	var exit *exec.ExitError
	switch {
	case ctx.Err() != nil:
		return 0, ctx.Err()
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return 0, nil
	case !errors.As(err, &exit):
		return 0, err
	}
	if err := supervisor.LoggedError(logFile); err != nil {
		return 0, err
	}
	return exit.ExitCode(), nil
}

// describeExec writes the container's own process to file, with another command.
func (r *Runtime) describeExec(id, file string, argv []string, tty bool) (program, error) {
	data, err := os.ReadFile(filepath.Join(r.bundle(id), "config.json"))
	if err != nil {
		return program{}, err
	}
	var spec struct {
		Process     specs.Process
		Annotations map[string]string
	}
	if err := json.Unmarshal(data, &spec); err != nil {
		return program{}, err
	}
	process := spec.Process
	process.Args, process.Terminal = argv, tty
	if tty && !slices.ContainsFunc(process.Env, func(v string) bool { return strings.HasPrefix(v, "TERM=") }) {
		process.Env = append(process.Env, "TERM=xterm")
	}
	if data, err = json.Marshal(process); err != nil {
		return program{}, err
	}
	if err := os.WriteFile(file, data, 0o600); err != nil {
		return program{}, err
	}
	return r.program(spec.Annotations[handlerKey])
}

func runOnPipes(cmd *exec.Cmd, streams supervisor.Streams) error {
	// A runtime changes the owner of the files that it is given, which must not be the host's /dev/null.
	cmd.Stdout, cmd.Stderr = orDiscard(streams.Out), orDiscard(streams.Err)
	// With cmd.Stdin, Wait would also wait for a client that has nothing more to say.
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	go func() {
		defer stdin.Close()
		if streams.In != nil {
			_, _ = io.Copy(stdin, streams.In) // fails if the command ends first
		}
	}()
	return cmd.Run()
}

func orDiscard(w io.Writer) io.Writer {
	if w == nil {
		return io.Discard
	}
	return w
}

// runOnTerminal gives the runtime a terminal, which it joins to one in the container, changes of size included.
func runOnTerminal(cmd *exec.Cmd, streams supervisor.Streams) error {
	master, slave, err := openTerminal()
	if err != nil {
		return fmt.Errorf("open a terminal: %w", err)
	}
	defer master.Close()
	defer slave.Close()
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Setctty = slave, slave, slave, true
	ended := make(chan struct{})
	defer close(ended)
	go followSize(master, streams.Resize, ended)
	if err := cmd.Start(); err != nil {
		return err
	}
	slave.Close()
	if streams.In != nil {
		go func() { _, _ = io.Copy(master, streams.In) }() // fails if the command ends first
	}
	// A master says EIO once its slave is closed. If the client fails instead, closing it hangs the command up.
	if _, err := io.Copy(orDiscard(streams.Out), master); !errors.Is(err, unix.EIO) {
		master.Close()
	}
	return cmd.Wait()
}

func followSize(master *os.File, sizes <-chan supervisor.Size, ended <-chan struct{}) {
	raw, err := master.SyscallConn()
	for err == nil {
		select {
		case <-ended:
			return
		case size, open := <-sizes:
			if !open {
				return
			}
			err = raw.Control(func(fd uintptr) {
				_ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Col: size.Width, Row: size.Height})
			})
		}
	}
}

// openTerminal returns a terminal that passes bytes unchanged: editing and echo are for the container's.
func openTerminal() (master, slave *os.File, err error) {
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	master = os.NewFile(uintptr(fd), "terminal")
	raw := &unix.Termios{Cflag: unix.CS8 | unix.CREAD | unix.B38400}
	raw.Cc[unix.VMIN] = 1
	if err := errors.Join(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0), unix.IoctlSetTermios(fd, unix.TCSETS, raw)); err != nil {
		master.Close()
		return nil, nil, err
	}
	peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.TIOCGPTPEER, unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC)
	if errno != 0 {
		master.Close()
		return nil, nil, errno
	}
	return master, os.NewFile(peer, "terminal"), nil
}
