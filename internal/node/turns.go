//go:build linux

package node

import (
	"context"
	"runtime"
	"sync/atomic"
)

// turns holds back new sandboxes while the CPUs are taken by pods that are further along. In a burst
// the first pods so run early, and the runtime does not read the mounts of all those that are still to come.
type turns struct {
	limit int32
	taken atomic.Int32
	freed chan struct{}
}

func newTurns() *turns {
	return &turns{limit: int32(max(6, 2*runtime.NumCPU())), freed: make(chan struct{}, 1)}
}

// take never waits.
func (t *turns) take() (done func()) {
	t.taken.Add(1)
	return func() {
		t.taken.Add(-1)
		wake(t.freed)
	}
}

func (t *turns) await(ctx context.Context) (done func(), err error) {
	for t.taken.Load() >= t.limit {
		select {
		case <-t.freed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return t.take(), nil
}
