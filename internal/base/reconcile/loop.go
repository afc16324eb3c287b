// Package reconcile is the one loop that every controller runs on.
package reconcile

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/yawl-dev/yawl/internal/base/component"
	"github.com/yawl-dev/yawl/internal/base/kube"
	"github.com/yawl-dev/yawl/internal/base/memory"
)

const (
	defaultWorkers = 4
	firstRetry     = 5 * time.Millisecond
	slowestRetry   = 30 * time.Second
)

// A Func makes the world match what the object under key asks for. It is given
// a key and never an event, so it must be idempotent. It never runs twice at
// once for one key. An error is retried with back-off, unless it is Permanent.
// So is a panic, which is why a Func unlocks its mutexes with defer.
type Func[K comparable] func(ctx context.Context, key K) error

// A Loop calls its Func for every key that is added. It is a component.Runner,
// and runs once.
type Loop[K comparable] struct {
	// Workers is how many keys are reconciled at once.
	Workers int
	// Log carries the loop's name.
	Log *slog.Logger

	env       *kube.Env
	reconcile Func[K]
	queue     workqueue.TypedInterface[K]
	delays    delays[K]
	backOff   workqueue.TypedRateLimiter[K]
	sources   []source
	failing   failures
}

type source struct {
	informer cache.SharedIndexInformer
	handler  cache.ResourceEventHandler // nil for a cache that is only read
}

// New returns a loop that watches nothing yet.
func New[K comparable](env *kube.Env, name string, reconcile Func[K]) *Loop[K] {
	queue := workqueue.NewTyped[K]()
	return &Loop[K]{
		Workers:   defaultWorkers,
		Log:       env.Log.With("part", name),
		env:       env,
		reconcile: reconcile,
		queue:     queue,
		delays:    delays[K]{add: queue.Add, waiting: map[K]*delay{}},
		backOff:   workqueue.NewTypedItemExponentialFailureRateLimiter[K](firstRetry, slowestRetry),
	}
}

// Add asks for key to be reconciled.
func (l *Loop[K]) Add(key K) { l.queue.Add(key) }

// AddAfter asks for key to be reconciled when delay has passed.
func (l *Loop[K]) AddAfter(key K, delay time.Duration) { l.delays.after(key, delay) }

// AddAt asks for key to be reconciled at a time. The zero time means never.
func (l *Loop[K]) AddAt(key K, at time.Time) {
	if !at.IsZero() {
		l.AddAfter(key, time.Until(at))
	}
}

// Run waits for the loop's caches, then reconciles until ctx ends.
func (l *Loop[K]) Run(ctx context.Context, status *component.Status) error {
	defer l.delays.stop()
	defer l.queue.ShutDown()

	status.Follow(l.failing.problem)
	var synced []cache.DoneChecker
	for _, s := range l.sources {
		if s.handler == nil {
			synced = append(synced, s.informer.HasSyncedChecker())
			continue
		}
		registration, err := s.informer.AddEventHandler(s.handler)
		if err != nil {
			return err
		}
		defer func() { _ = s.informer.RemoveEventHandler(registration) }() // fails only for a foreign registration
		synced = append(synced, registration.HasSyncedChecker())
	}
	l.env.StartInformers()
	if !cache.WaitFor(ctx, "", synced...) {
		return nil
	}
	status.Ready()
	l.dispatch(ctx)
	return nil
}

// dispatch starts a goroutine for each key, so that a loop with nothing to do has none.
func (l *Loop[K]) dispatch(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	context.AfterFunc(ctx, l.queue.ShutDown)
	busy := make(chan struct{}, l.Workers)
	for {
		busy <- struct{}{}
		key, closed := l.queue.Get()
		if closed || ctx.Err() != nil {
			return
		}
		workers.Go(func() {
			memory.GrowStack()
			l.work(ctx, key)
			l.queue.Done(key)
			<-busy
		})
	}
}

func (l *Loop[K]) work(ctx context.Context, key K) {
	err := guarded(func() error { return l.reconcile(ctx, key) })
	switch {
	case err == nil || ctx.Err() != nil:
		l.forget(key)
	case errors.As(err, new(permanent)):
		l.forget(key)
		l.Log.Warn("gave up", "key", key, "error", err)
	default:
		l.retry(key, err)
	}
}

func (l *Loop[K]) forget(key K) {
	l.backOff.Forget(key)
	l.failing.clear(func() string { return subjectOf(key) })
}

func (l *Loop[K]) retry(key K, err error) {
	l.AddAfter(key, l.backOff.When(key))
	if crashed := asCrash(err); crashed != nil {
		l.crashed(subjectOf(key), crashed)
		return
	}
	if l.backOff.NumRequeues(key) >= persistent {
		l.failing.set(subjectOf(key), err)
	}
	level := slog.LevelWarn
	cacheWasBehind := apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err)
	if cacheWasBehind {
		level = slog.LevelDebug
	}
	l.Log.Log(context.Background(), level, "will retry", "key", key, "error", err)
}

// crashed logs a subject's stack once, however often it is retried.
func (l *Loop[K]) crashed(subject string, c *crash) {
	if l.failing.set(subject, c) {
		l.Log.Error("recovered from a panic", "key", subject, "panic", c.value, "stack", c.stack)
	}
}

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// Permanent marks an error that no retry can mend. The key is reconciled again
// only when something that the loop watches changes.
func Permanent(err error) error { return permanent{err} }
