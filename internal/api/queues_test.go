package api

import (
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/util/workqueue"
)

// The queue is never shut down, so the bubble fails if its goroutine is left.
func TestAQuietQueueHasNoGoroutineAndStillWorks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[string]{Name: "quiet", MetricsProvider: withoutTicker{queueMetrics}})
		time.Sleep(time.Second)
		queue.Add("work")
		if got, _ := queue.Get(); got != "work" {
			t.Errorf("got %q", got)
		}
		queue.Done("work")
	})
}
