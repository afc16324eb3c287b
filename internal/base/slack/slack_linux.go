package slack

import (
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Allow sets the slack of all threads. Children inherit it.
func Allow(late time.Duration) {
	_, _, _ = syscall.AllThreadsSyscall(syscall.SYS_PRCTL, syscall.PR_SET_TIMERSLACK, uintptr(late), 0) // A build with cgo does without.
}

// During has the programs that start starts inherit that slack.
func During(late time.Duration, start func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before, _ := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0) // Neither call can fail.
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(late), 0, 0, 0)
	start()
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(before), 0, 0, 0)
}

// Set changes the slack of another process's first thread.
func Set(pid int, late time.Duration) error {
	return os.WriteFile(fileOf(strconv.Itoa(pid)), strconv.AppendInt(nil, late.Nanoseconds(), 10), 0)
}

// CanSet reports whether this process has the right to Set, which it also needs to read the slack of its other threads.
var CanSet = sync.OnceValue(func() bool {
	threads, err := os.ReadDir("/proc/self/task")
	return err == nil && !slices.ContainsFunc(threads, func(thread os.DirEntry) bool {
		_, err := os.ReadFile(fileOf(thread.Name()))
		return err != nil
	})
})

func fileOf(thread string) string { return "/proc/" + thread + "/timerslack_ns" }
