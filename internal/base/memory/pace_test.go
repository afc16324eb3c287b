package memory

import (
	"testing"
	"time"
)

func TestGrowth(t *testing.T) {
	const mib = 1 << 20
	for _, c := range []struct {
		name            string
		perSecond, live uint64
		want            int
	}{
		{"at rest", 1 * mib, 20 * mib, 100},
		{"in a burst", 100 * mib, 20 * mib, 125},
		{"the room has a limit", 5000 * mib, 16 * mib, 300},
		{"a large heap has room enough", 5000 * mib, 200 * mib, 100},
	} {
		last := reading{at: time.Now(), allocated: 7 * mib}
		now := reading{at: last.at.Add(time.Second), allocated: last.allocated + c.perSecond, live: c.live}
		if got := growth(last, now); got != c.want {
			t.Errorf("%s: got %d%%, want %d%%", c.name, got, c.want)
		}
	}
}
