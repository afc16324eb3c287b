//go:build linux

package node

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func TestSandboxesWaitForTheirTurnAndContainersDoNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns := newTurns()
		var containers []func()
		for range turns.limit + 1 {
			containers = append(containers, turns.take())
		}
		var through, gaveUp atomic.Int32
		sandbox := func(ctx context.Context) {
			if done, err := turns.await(ctx); err != nil {
				gaveUp.Add(1)
			} else {
				through.Add(1)
				done()
			}
		}
		expect := func(when string, wantThrough, wantGaveUp int32) {
			synctest.Wait()
			if through.Load() != wantThrough || gaveUp.Load() != wantGaveUp {
				t.Fatalf("%s, %d are through and %d gave up: want %d and %d", when, through.Load(), gaveUp.Load(), wantThrough, wantGaveUp)
			}
		}
		deleted, remove := context.WithCancel(t.Context())
		go sandbox(deleted)
		for range 20 {
			go sandbox(t.Context())
		}
		containers[0]()
		expect("at the limit", 0, 0)
		remove()
		expect("after a pod was deleted", 0, 1)
		containers[1]()
		expect("with one turn free", 20, 1)
	})
}
