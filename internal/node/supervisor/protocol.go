//go:build linux

// Package supervisor is the small process that lets containers outlive the
// server, and the client that talks to it.
//
// There is one supervisor for a node. It starts each container through the OCI
// runtime and becomes its parent, writes its output to its log, connects
// `kubectl attach`, and keeps its exit code until the client has asked to forget it.
//
// Containers outlive the supervisor too. They hold their output FIFOs for
// reading as well as writing, so they never get SIGPIPE, and the next supervisor
// adopts them from the records in their bundles. Only a terminal cannot be
// handed on: its container is hung up.
package supervisor

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

// A Task is a container to run. Its OCI bundle is the folder named ID in the
// supervisor's directory.
type Task struct {
	ID string `json:"ID"`
	// Runtime is the OCI runtime's program and global flags.
	Runtime []string `json:"Runtime"`
	// Gate is the FIFO at which runc holds a container that it has created. With none, the runtime starts the container.
	Gate string `json:"Gate,omitempty"`
	// Log is the file that output is appended to, in the CRI format.
	Log string `json:"Log"`
	// Stdin, StdinOnce and TTY mean what they do in a pod's container.
	Stdin     bool `json:"Stdin"`
	StdinOnce bool `json:"StdinOnce"`
	TTY       bool `json:"TTY"`
}

// Status is what has become of a task.
type Status struct {
	// PID is that of the task's first process, while it runs.
	PID       int       `json:"PID,omitempty"`
	StartedAt time.Time `json:"StartedAt,omitzero"`
	// FinishedAt is set once the task has ended and its log is complete.
	FinishedAt time.Time `json:"FinishedAt,omitzero"`
	// ExitCode is 128 plus the signal's number for a task that a signal ended.
	ExitCode int `json:"ExitCode,omitempty"`
	// StartError is the runtime's complaint about a task that never ran.
	StartError string `json:"StartError,omitempty"`
	// Lost says that the task ended with nobody to learn its exit code.
	Lost bool `json:"Lost,omitempty"`
}

// Finished reports whether the task has ended.
func (s Status) Finished() bool { return !s.FinishedAt.IsZero() }

// ErrUnknown is returned for a task that was never started, or was forgotten.
var ErrUnknown = errors.New("the supervisor has no such container")

// A connection carries one request and one reply, as JSON, then frames
// for an attach, and a second reply for an exec.
// A supervisor may be older than the server that talks to it, so no field may
// change its name or meaning, and an old supervisor ignores a new one.
type request struct {
	Op     op             `json:"Op"`
	Task   Task           `json:"Task"`
	Signal syscall.Signal `json:"Signal,omitempty"`
	Exec   *execution     `json:"Exec,omitempty"`
}

type op string

const (
	opStart  op = "start"
	opStatus op = "status"
	opWait   op = "wait"
	opSignal op = "signal"
	opAttach op = "attach"
	opExec   op = "exec"
	opForget op = "forget"
	opQuit   op = "quit"
)

type reply struct {
	Status  Status `json:"Status"`
	Unknown bool   `json:"Unknown,omitempty"`
	Error   string `json:"Error,omitempty"`
}

type frame struct {
	Data   []byte `json:"Data,omitempty"`
	Stderr bool   `json:"Stderr,omitempty"`
	EOF    bool   `json:"EOF,omitempty"`
	Resize *Size  `json:"Resize,omitempty"`
}

// Size is that of a terminal, in characters.
type Size struct {
	Width  uint16 `json:"Width"`
	Height uint16 `json:"Height"`
}

const socketName = "socket"

// pathOf names an open file to other processes, for as long as it stays open.
func pathOf(f *os.File) string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), f.Fd()) }

// shortPath names a file in dir within the 108 bytes that a socket's address may take.
func shortPath(dir *os.File, name string) string { return pathOf(dir) + "/" + name }
