// Package sandbox runs a test as root of a throwaway host, so that it may start
// nodes, containers and firewalls without touching the machine.
//
//	func TestSomething(t *testing.T) {
//		if !sandbox.Enter(t) {
//			return
//		}
//		...
//	}
//
// The host has its own processes (under an init that reaps orphans), mounts,
// name, IPC and cgroups, and its own /etc, /run and temporary directory. Its
// network is lo and an eth0 with a default route that leads nowhere. Whatever
// the test leaves behind ends with it.
package sandbox

import (
	"fmt"
	"os"
	"testing"
)

// The host that a test finds itself on.
const (
	Hostname = "sandbox"
	Address  = "10.99.0.1"
	// Gateway is the next hop of every host's default route. Nothing answers
	// there, unless the test adds a host with that address.
	Gateway = "10.99.0.254"
	// Resolver is the one name server in /etc/resolv.conf. Nothing listens there.
	Resolver = "127.0.0.53"
)

// An Option changes the host that Enter makes.
type Option func(*limits)

type limits struct {
	cpus   float64
	hidden bool
}

// CPUCap limits the host to that many CPUs, on the root of the cgroups it sees.
func CPUCap(cpus float64) Option {
	return func(l *limits) { *l = limits{cpus: cpus} }
}

// HiddenCPUCap is CPUCap on a cgroup above the host's cgroup namespace, where the host cannot read it.
func HiddenCPUCap(cpus float64) Option {
	return func(l *limits) { *l = limits{cpus: cpus, hidden: true} }
}

// Skip skips a test that this machine cannot run. With CI=true it fails the test instead.
func Skip(t testing.TB, format string, args ...any) {
	t.Helper()
	reason := fmt.Sprintf(format, args...)
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s, and CI=true allows no skips", reason)
	}
	t.Skip(reason)
}
