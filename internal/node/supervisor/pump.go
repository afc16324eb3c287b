//go:build linux

package supervisor

import (
	"errors"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// drainLimit bounds what is read after a process has ended, when others that
// it left behind may still be writing. No pipe holds more.
const drainLimit = 1 << 20

// A stream borrows a buffer only while it has something to read, so that a quiet container costs none.
var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// pump passes on what comes from a pipe or a terminal, until that ends or finishBy says so.
func pump(from *os.File, to func(data []byte)) {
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
			to(buffer[:n])
		}
		return !errors.Is(err, unix.EAGAIN)
	}
	for raw.Read(read) == nil {
		if n <= 0 {
			return
		}
	}
	for drained := 0; drained <= drainLimit; drained += n {
		if raw.Control(func(fd uintptr) { read(fd) }) != nil || n <= 0 {
			return
		}
	}
}

// finishBy makes the files' pumps stop waiting at t. They still pass on what has been written by then.
func finishBy(t time.Time, files ...*os.File) {
	for _, f := range files {
		_ = f.SetReadDeadline(t) // fails only for a file that is nil
	}
}
