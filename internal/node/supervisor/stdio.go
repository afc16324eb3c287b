//go:build linux

package supervisor

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// drainLimit bounds what is read after a container has ended, when processes
// that it left behind may still be writing. No pipe holds more.
const drainLimit = 1 << 20

// stdio is the supervisor's side of a container's standard streams.
type stdio struct {
	task           Task
	stdin          *os.File // nil if the container takes no input
	stdout, stderr *os.File // with a terminal, stdout is its master and stderr is nil
	log            logFile
	audience       audience
	copying        sync.WaitGroup
}

func newStdio(task Task) *stdio { return &stdio{task: task, log: logFile{path: task.Log}} }

// containerEnds is what the runtime is given.
type containerEnds struct {
	files   [3]*os.File
	flags   []string
	bundle  *os.File
	console *net.UnixListener
}

func (e *containerEnds) close() {
	if e.console != nil {
		e.console.Close()
	}
	for _, f := range append(e.files[:], e.bundle) {
		f.Close()
	}
}

func (s *stdio) create(bundle string) (_ *containerEnds, err error) {
	ends := &containerEnds{}
	defer func() {
		if err != nil {
			ends.close()
		}
	}()
	if err := s.log.open(); err != nil {
		return nil, err
	}
	paths := [3]string{os.DevNull, os.DevNull, os.DevNull}
	if s.task.TTY {
		if ends.bundle, err = os.Open(bundle); err != nil {
			return nil, err
		}
		address := shortPath(ends.bundle, "console")
		if ends.console, err = net.ListenUnix("unix", &net.UnixAddr{Name: address}); err != nil {
			return nil, err
		}
		ends.flags = []string{"--console-socket", address}
	} else {
		for fd, name := range [...]string{"stdin", "stdout", "stderr"} {
			if fd == 0 && !s.task.Stdin {
				continue
			}
			paths[fd] = filepath.Join(bundle, name)
			// Any user may open it, as a container does through /dev/stdout. The bundle keeps the host's users out.
			if err := errors.Join(unix.Mkfifo(paths[fd], 0), os.Chmod(paths[fd], 0o666)); err != nil {
				return nil, err
			}
		}
		if err := s.reopen(bundle); err != nil {
			return nil, err
		}
	}
	for fd, path := range paths {
		mode := unix.O_RDWR
		if fd == 0 && s.task.StdinOnce {
			mode = unix.O_RDONLY // or the container would never see the end of its input
		}
		// os.OpenFile would make a FIFO non-blocking for the container too.
		raw, err := unix.Open(path, mode|unix.O_CLOEXEC, 0)
		if err != nil {
			return nil, fmt.Errorf("open %s: %w", path, err)
		}
		ends.files[fd] = os.NewFile(uintptr(raw), path)
	}
	return ends, nil
}

// reopen opens the supervisor's ends of the FIFOs in bundle.
func (s *stdio) reopen(bundle string) (err error) {
	if s.task.TTY {
		return nil
	}
	if s.task.Stdin {
		if s.stdin, err = os.OpenFile(filepath.Join(bundle, "stdin"), os.O_RDWR, 0); err != nil {
			return err
		}
	}
	if s.stdout, err = os.OpenFile(filepath.Join(bundle, "stdout"), os.O_RDONLY|unix.O_NONBLOCK, 0); err != nil {
		return err
	}
	s.stderr, err = os.OpenFile(filepath.Join(bundle, "stderr"), os.O_RDONLY|unix.O_NONBLOCK, 0)
	return err
}

// receiveTerminal takes the master that a runtime has sent to the console socket.
func (s *stdio) receiveTerminal(ends *containerEnds) error {
	if ends.console == nil {
		return nil
	}
	// The runtime has ended, so what is not there now will never come.
	if err := ends.console.SetDeadline(time.Now().Add(10 * time.Second)); err != nil {
		return err
	}
	conn, err := ends.console.AcceptUnix()
	if err != nil {
		return fmt.Errorf("the runtime sent no terminal: %w", err)
	}
	defer conn.Close()
	control := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := conn.ReadMsgUnix(make([]byte, 256), control)
	if err != nil {
		return fmt.Errorf("the runtime sent no terminal: %w", err)
	}
	messages, err := unix.ParseSocketControlMessage(control[:n])
	if err != nil || len(messages) == 0 {
		return errors.New("the runtime sent no terminal")
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return err
	}
	if err := unix.SetNonblock(fds[0], true); err != nil {
		return err
	}
	s.stdout = os.NewFile(uintptr(fds[0]), "terminal")
	if s.task.Stdin {
		s.stdin = s.stdout
	}
	return nil
}

func (s *stdio) copy() {
	if s.stdout != nil {
		s.copying.Go(func() { s.pump(s.stdout, false) })
	}
	if s.stderr != nil {
		s.copying.Go(func() { s.pump(s.stderr, true) })
	}
}

// A stream borrows a buffer only while it has something to read, so that a quiet container costs none.
var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

func (s *stdio) pump(from *os.File, stderr bool) {
	lines := lineWriter{log: &s.log, stderr: stderr}
	defer lines.flush()
	raw, err := from.SyscallConn()
	if err != nil {
		return
	}
	var n int
	read := func(fd uintptr) (done bool) {
		buffer := buffers.Get().(*[32 << 10]byte)
		defer buffers.Put(buffer)
		var err error
		if n, err = unix.Read(int(fd), buffer[:]); n > 0 {
			lines.write(buffer[:n], time.Now())
			s.audience.send(frame{Data: buffer[:n], Stderr: stderr})
		}
		return !errors.Is(err, unix.EAGAIN)
	}
	for raw.Read(read) == nil {
		if n <= 0 {
			return
		}
	}
	// close has set a deadline: take what is there, without waiting for more.
	for drained := 0; drained <= drainLimit; drained += n {
		if raw.Control(func(fd uintptr) { read(fd) }) != nil || n <= 0 {
			return
		}
	}
}

// close completes the log of a container that has ended.
func (s *stdio) close() {
	for _, f := range []*os.File{s.stdout, s.stderr} {
		_ = f.SetReadDeadline(time.Now()) // fails only for a stream that the task does not have
	}
	s.copying.Wait()
	for _, f := range []*os.File{s.stdin, s.stdout, s.stderr} {
		f.Close()
	}
	s.log.close()
}
