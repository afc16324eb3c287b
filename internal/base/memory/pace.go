package memory

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// spacing is how far apart collections should be, and mostRoom is how much memory that may cost.
	spacing  = 250 * time.Millisecond
	mostRoom = 48 << 20
)

// Pace lets a small heap grow further between collections while the process allocates fast.
// In a burst of writes, Go by itself would spend an eighth of the CPU on marking the same few megabytes.
func Pace() {
	if os.Getenv("GOGC") == "" {
		awaitCollection(reading{at: time.Now()})
	}
}

// A reading is taken after a collection.
type reading struct {
	at              time.Time
	allocated, live uint64
}

func awaitCollection(last reading) {
	runtime.AddCleanup(new(*byte), afterCollection, last)
}

func afterCollection(last reading) {
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	now := reading{at: time.Now(), allocated: samples[0].Value.Uint64(), live: samples[1].Value.Uint64()}
	debug.SetGCPercent(growth(last, now))
	awaitCollection(now)
}

// growth is by how many percent the heap may grow before the next collection.
func growth(last, now reading) int {
	perSecond := float64(now.allocated-last.allocated) / now.at.Sub(last.at).Seconds()
	room := min(perSecond*spacing.Seconds(), mostRoom)
	return max(100, int(100*room/float64(now.live)))
}
