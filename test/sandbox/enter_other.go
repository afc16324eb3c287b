//go:build !linux

package sandbox

import "testing"

// Enter skips the test: a sandbox is made of Linux namespaces.
func Enter(t *testing.T, _ ...Option) bool {
	t.Helper()
	Skip(t, "this test needs Linux")
	return false
}
