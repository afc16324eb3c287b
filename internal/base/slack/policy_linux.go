package slack

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// WaitTurn keeps this process's threads from interrupting others when they wake. Their share of the CPU is the same.
// A request passes several threads, and each would else cut short the one before it. Children inherit this.
func WaitTurn() { changePolicy(unix.SCHED_NORMAL, unix.SCHED_BATCH) }

// Interrupt undoes WaitTurn.
func Interrupt() { changePolicy(unix.SCHED_BATCH, unix.SCHED_NORMAL) }

// changePolicy leaves alone any other policy, which the user has chosen.
func changePolicy(from, to uintptr) {
	if policy, _, _ := syscall.RawSyscall(syscall.SYS_SCHED_GETSCHEDULER, 0, 0, 0); policy != from {
		return
	}
	var priority int32
	_, _, _ = syscall.AllThreadsSyscall(syscall.SYS_SCHED_SETSCHEDULER, 0, to, uintptr(unsafe.Pointer(&priority))) // A build with cgo does without.
}
