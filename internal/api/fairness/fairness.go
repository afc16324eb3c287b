// Package fairness is API Priority and Fairness: its built-in objects, and the library's filter.
//
// That filter has timers and dozens of histograms, and adds work to every request. So it takes over only once a
// cluster has a FlowSchema or priority level of its own design. Until then, requests in flight have one plain limit.
package fairness

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/filters"
	"k8s.io/apiserver/pkg/util/flowcontrol"
	flowcontrolrequest "k8s.io/apiserver/pkg/util/flowcontrol/request"

	"github.com/yawl-dev/yawl/internal/base/component"
	"github.com/yawl-dev/yawl/internal/base/kube"
)

// longestWait is how long a request may be queued, as upstream.
const longestWait = 15 * time.Second

// Fairness is a component, which runs after Limit has been called.
type Fairness struct {
	env     *kube.Env
	objects component.Runner
	// wanted is closed when an object appears that is not as it was built in.
	wanted chan struct{}

	next    http.Handler
	config  *server.Config
	current atomic.Pointer[http.Handler]
}

// New returns Fairness that queues nothing yet.
func New(env *kube.Env) *Fairness {
	f := &Fairness{env: env, wanted: make(chan struct{})}
	f.objects = keepObjects(env, sync.OnceFunc(func() { close(f.wanted) }))
	return f
}

// Limit is the filter that bounds the requests in flight.
func (f *Fairness) Limit(next http.Handler, config *server.Config) http.Handler {
	f.next, f.config = next, config
	f.current.Store(new(filters.WithMaxInFlightLimit(next, config.MaxRequestsInFlight, config.MaxMutatingRequestsInFlight, config.LongRunningFunc)))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*f.current.Load()).ServeHTTP(w, r) })
}

// Run does not wait for the built-in objects before it is ready, since no request depends on them.
func (f *Fairness) Run(ctx context.Context, status *component.Status) error {
	return component.Together(
		component.Component{Name: "objects", Runner: f.objects},
		component.Component{Name: "queues", Runner: component.Func(f.queueWhenWanted)},
	).Run(ctx, status)
}

func (f *Fairness) queueWhenWanted(ctx context.Context, status *component.Status) error {
	status.Ready()
	select {
	case <-ctx.Done():
		return nil
	case <-f.wanted:
	}
	queues := flowcontrol.New(f.env.Informers, f.env.Client.FlowcontrolV1(), f.config.MaxRequestsInFlight+f.config.MaxMutatingRequestsInFlight)
	// Nothing counts objects for it, so a list takes one seat.
	uncounted := flowcontrolrequest.NewStorageObjectCountTracker()
	estimate := flowcontrolrequest.NewWorkEstimator(
		uncounted.Get, queues.GetInterestedWatchCount, flowcontrolrequest.DefaultWorkEstimatorConfig(), queues.GetMaxSeats)
	filters.StartPriorityAndFairnessWatermarkMaintenance(ctx.Done())
	f.current.Store(new(filters.WithPriorityAndFairness(f.next, f.config.LongRunningFunc, queues, estimate, longestWait)))
	if err := queues.Run(ctx.Done()); ctx.Err() == nil {
		return err
	}
	return nil
}
