//go:build linux

package pods

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestLeases(t *testing.T) {
	dir := t.TempDir()
	var leases *Leases
	open := func() {
		var err error
		if leases, err = Open(dir); err != nil {
			t.Fatal(err)
		}
	}
	acquire := func(uid types.UID, want string) {
		t.Helper()
		lease, err := leases.Acquire(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: uid}}, netip.MustParsePrefix("10.244.3.0/29"))
		got := lease.IP.String()
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("pod %s got %q, want %q", uid, got, want)
		}
	}

	open()
	acquire("a", "10.244.3.2")
	acquire("b", "10.244.3.3")
	if err := leases.Release("a"); err != nil {
		t.Fatal(err)
	}
	acquire("c", "10.244.3.4") // a freed address rests

	// The process is killed while it writes a lease.
	acquire("torn", "10.244.3.5")
	if err := os.Truncate(filepath.Join(dir, "torn", leaseFile), 10); err != nil {
		t.Fatal(err)
	}
	open()
	acquire("b", "10.244.3.3")
	acquire("d", "10.244.3.5")
	acquire("e", "10.244.3.6")
	acquire("f", "10.244.3.2")
	acquire("g", "all 5 pod addresses in 10.244.3.0/29 are in use")
	acquire("../b", `"../b" is not a pod's UID`)
	if entries, _ := os.ReadDir(dir); len(entries) != 5 {
		t.Errorf("the directory holds %v", entries)
	}
}
