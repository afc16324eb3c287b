package yawltest_test

import (
	"testing"

	"github.com/yawl-dev/yawl/yawltest"
)

func TestANewClusterStaysReady(t *testing.T) {
	t.Parallel()
	cluster, _ := yawltest.Start(t)
	// Controllers are still starting informers during these requests.
	for range 50 {
		if body, err := cluster.Client.Discovery().RESTClient().Get().AbsPath("/readyz").DoRaw(t.Context()); err != nil {
			t.Fatalf("%v: %s", err, body)
		}
	}
}

func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		yawltest.Start(b)
	}
}
