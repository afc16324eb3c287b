package memory

import (
	"testing"
	"time"
)

func TestGrowth(t *testing.T) {
	const mib = 1 << 20
	for _, c := range []struct {
		name                     string
		lasted                   time.Duration
		allocated, live, scanned uint64
		want                     int
	}{
		{"at rest", time.Minute, 10 * mib, 20 * mib, 15 * mib, 100},
		{"under steady load", 10 * time.Second, 610 * mib, 20 * mib, 15 * mib, 152},
		{"a short spike is not taken for a rate", time.Millisecond, 10 * mib, 20 * mib, 15 * mib, 100},
		{"the room has a limit", time.Second, 5000 * mib, 16 * mib, 15 * mib, 300},
		{"a large heap of plain bytes has room enough", time.Second, 5000 * mib, 200 * mib, 15 * mib, 100},
		{"one of objects takes longer to collect", time.Second, 5000 * mib, 200 * mib, 150 * mib, 225},
		{"but gets no more room under a light load", 10 * time.Second, 610 * mib, 200 * mib, 150 * mib, 100},
	} {
		last := reading{at: time.Now(), allocated: 7 * mib}
		now := reading{at: last.at.Add(c.lasted), allocated: last.allocated + c.allocated, live: c.live, scanned: c.scanned}
		now.recent = last.recentAt(now)
		if got := now.growth(); got != c.want {
			t.Errorf("%s: got %d%%, want %d%%", c.name, got, c.want)
		}
	}
}
