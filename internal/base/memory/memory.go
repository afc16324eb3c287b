// Package memory keeps a long-running yawl small while it has nothing to do, and quick while it has much.
package memory

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// look is the pause between looks while there is something to give back, and rest while there is not.
	look, rest = time.Second, 10 * time.Second
	// A process that allocates less than quiet between two looks is idle.
	quiet = 1 << 20
	// burst is how much must have been allocated before giving back is worth a collection.
	burst = 8 << 20
)

// GiveBack returns what a burst of work has left behind, each time that the process has become idle.
// Go by itself would keep a heap of twice the size for minutes.
func GiveBack(ctx context.Context) {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var atLook, atRelease uint64
	for {
		metrics.Read(sample)
		allocated := sample[0].Value.Uint64()
		nothingToGive := atRelease > 0 && allocated-atRelease < burst
		idle := allocated-atLook < quiet
		pause := look
		if nothingToGive {
			pause = rest
		} else if idle {
			runtime.GC() // what is in a sync.Pool outlives one collection
			debug.FreeOSMemory()
			atRelease = allocated
		}
		atLook = allocated
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}
