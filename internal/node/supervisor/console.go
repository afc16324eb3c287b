//go:build linux

package supervisor

import (
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A console is the socket to which a runtime sends the master of a terminal
// that it has made in a container. A process without a terminal has a nil one.
type console struct {
	dir      *os.File
	listener *net.UnixListener
}

func newConsole(path string) (*console, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: shortPath(dir, "console")})
	if err != nil {
		dir.Close()
		return nil, err
	}
	return &console{dir, listener}, nil
}

func (c *console) flags() []string {
	if c == nil {
		return nil
	}
	return []string{"--console-socket", c.listener.Addr().String()}
}

func (c *console) close() {
	if c != nil {
		c.listener.Close()
		c.dir.Close()
	}
}

// receive is for after the runtime has ended, so the master is there or never will be.
func (c *console) receive() (master *os.File, err error) {
	if err := c.listener.SetDeadline(time.Now().Add(10 * time.Second)); err != nil {
		return nil, err
	}
	conn, err := c.listener.AcceptUnix()
	if err != nil {
		return nil, fmt.Errorf("the runtime sent no terminal: %w", err)
	}
	defer conn.Close()
	control := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := conn.ReadMsgUnix(make([]byte, 256), control)
	if err != nil {
		return nil, fmt.Errorf("the runtime sent no terminal: %w", err)
	}
	messages, err := unix.ParseSocketControlMessage(control[:n])
	if err != nil || len(messages) == 0 {
		return nil, errors.New("the runtime sent no terminal")
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	if err := unix.SetNonblock(fds[0], true); err != nil {
		unix.Close(fds[0])
		return nil, err
	}
	return os.NewFile(uintptr(fds[0]), "terminal"), nil
}

// resize does nothing to a file that is no terminal, or has been closed.
func resize(master *os.File, size Size) {
	if raw, err := master.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Col: size.Width, Row: size.Height})
		})
	}
}
