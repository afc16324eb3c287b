// Package slack says how late the kernel may wake this process, which lets it do with fewer interrupts and switches.
package slack

import "time"

const (
	// Usual is the kernel's default.
	Usual = 50 * time.Microsecond
	// Server is for a busy process. Go's monitor thread naps for 20 µs at a time
	// there, and on a virtual machine its wake-ups would take a twentieth of the CPU.
	Server = 500 * time.Microsecond
	// Runtime is for runc, which has no timer that matters.
	Runtime = 2 * time.Millisecond
)
