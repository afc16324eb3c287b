package slack

import (
	"syscall"
	"time"
)

// Allow sets the slack of all threads. Children inherit it.
func Allow(late time.Duration) {
	_, _, _ = syscall.AllThreadsSyscall(syscall.SYS_PRCTL, syscall.PR_SET_TIMERSLACK, uintptr(late), 0) // A build with cgo does without.
}
