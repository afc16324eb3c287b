package sandbox

import (
	"errors"
	"os"
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"
)

// A Host is a further machine on the sandbox's network. It has its own network
// and name, and shares files, processes and cgroups with the sandbox.
type Host struct {
	Name    string
	Address string

	namespaces []*os.File
}

// AddHost plugs in a host whose address is in the same /24 as Address.
// It is called inside a sandbox.
func AddHost(t testing.TB, name, address string) *Host {
	t.Helper()
	if os.Getenv(outcomeVariable) == "" {
		t.Fatal("AddHost is called only after Enter has returned true")
	}
	h := &Host{Name: name, Address: address}
	err := onOwnThread(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET | unix.CLONE_NEWUTS); err != nil {
			return os.NewSyscallError("unshare", err)
		}
		for _, kind := range []string{"net", "uts"} {
			namespace, err := os.Open("/proc/thread-self/ns/" + kind)
			if err != nil {
				return err
			}
			h.namespaces = append(h.namespaces, namespace)
		}
		return errors.Join(unix.Sethostname([]byte(name)), plugIn(address))
	})
	if err != nil {
		t.Fatalf("add host %s: %v", name, err)
	}
	return h
}

// Do calls f on the host. Sockets that f opens and processes that it starts
// stay there; goroutines that it starts do not. To cut the host off, set its eth0 down.
func (h *Host) Do(f func() error) error {
	return onOwnThread(func() error {
		for _, namespace := range h.namespaces {
			if err := unix.Setns(int(namespace.Fd()), 0); err != nil {
				return os.NewSyscallError("setns", err)
			}
		}
		return f()
	})
}

// Start starts cmd on the host.
func (h *Host) Start(cmd *exec.Cmd) error { return h.Do(cmd.Start) }
