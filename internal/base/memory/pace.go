package memory

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// The heap may grow by what was allocated in about the last span, up to rush.
	// At that rate it may also grow by three times what a collection has to scan.
	span = 500 * time.Millisecond
	rush = 48 << 20
)

// Pace lets the heap grow further between collections while the process allocates fast.
// In a burst of writes, Go by itself would spend an eighth of the CPU on marking the same few megabytes.
func Pace() {
	if os.Getenv("GOGC") == "" {
		awaitCollection(reading{at: time.Now(), recent: rush}) // A start is a burst too.
	}
}

// A reading is taken after a collection.
type reading struct {
	at              time.Time
	allocated, live uint64
	// scanned is the part of live that may hold pointers, which is what a collection costs.
	scanned uint64
	// recent is a moving average of the bytes that are allocated in a span.
	recent float64
}

func awaitCollection(last reading) {
	runtime.AddCleanup(new(*byte), afterCollection, last)
}

func afterCollection(last reading) {
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(samples)
	now := reading{at: time.Now(), allocated: samples[0].Value.Uint64(), live: samples[1].Value.Uint64(), scanned: samples[2].Value.Uint64()}
	now.recent = last.recentAt(now)
	debug.SetGCPercent(now.growth())
	awaitCollection(now)
}

func (r reading) recentAt(now reading) float64 {
	spans := max(now.at.Sub(r.at), time.Microsecond).Seconds() / span.Seconds()
	kept := math.Exp(-spans)
	return kept*r.recent + (1-kept)*float64(now.allocated-r.allocated)/spans
}

// growth is by how many percent the heap may grow before the next collection.
func (r reading) growth() int {
	room := r.recent
	if room >= rush {
		room = max(rush, 3*float64(r.scanned))
	}
	return max(100, int(100*room/float64(r.live)))
}
