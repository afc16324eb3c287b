//go:build linux

package stream

import (
	"testing"
	"time"

	"github.com/yawl-dev/yawl/internal/node/cgroup"
)

func TestRatesComeFromEarlierReadings(t *testing.T) {
	const ms = time.Millisecond
	var h history
	start := time.Now()
	for _, step := range []struct {
		at, cpu, wantWindow time.Duration
		wantMilliCPU        int64
	}{
		{at: 0, cpu: 0},
		{at: 100 * ms, cpu: 100 * ms}, // too soon to tell
		{at: 500 * ms, cpu: 250 * ms, wantWindow: 500 * ms, wantMilliCPU: 500},
		{at: 15_500 * ms, cpu: 3250 * ms, wantWindow: 15_000 * ms, wantMilliCPU: 200},
		{at: 16_500 * ms, cpu: 4250 * ms, wantWindow: 16_000 * ms, wantMilliCPU: 250}, // a second caller gets a good window too
		{at: 200_000 * ms, cpu: 9000 * ms},                                            // all else is stale
		{at: 201_000 * ms, cpu: 10 * ms},                                              // a new group of the same name
	} {
		got := h.add("group", reading{at: start.Add(step.at), Usage: cgroup.Usage{CPU: step.cpu}})
		if got.window != step.wantWindow || got.nanoCores != step.wantMilliCPU*1e6 {
			t.Errorf("at %v: %d nanocores over %v", step.at, got.nanoCores, got.window)
		}
	}
}
