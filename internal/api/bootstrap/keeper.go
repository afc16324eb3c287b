package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/rest"

	"github.com/yawl-dev/yawl/internal/base/component"
	"github.com/yawl-dev/yawl/internal/base/kube"
	"github.com/yawl-dev/yawl/internal/base/reconcile"
)

// A keeper creates each wanted object of one kind that is missing, and updates each that restore changes.
type keeper[T kube.Object] struct {
	client   rest.Interface
	resource string
	restore  func(existing, wanted T)
	cache    kube.Cache[T]
	loop     *reconcile.Loop[kube.Key]
	// refused ends when admission has refused an object.
	refused    context.Context
	wasRefused context.CancelFunc

	mu     sync.Mutex
	wanted map[kube.Key]T
}

func keep[T kube.Object](env *kube.Env, client rest.Interface, resource string, restore func(existing, wanted T)) *keeper[T] {
	k := &keeper[T]{client: client, resource: resource, restore: restore, cache: kube.CacheOf[T](env), wanted: map[kube.Key]T{}}
	k.refused, k.wasRefused = context.WithCancel(context.Background())
	k.loop = reconcile.New(env, "bootstrap", k.reconcile)
	reconcile.For(k.loop, k.cache)
	return k
}

func (k *keeper[T]) want(obj T) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.wanted[kube.KeyOf(obj)] = obj
	k.loop.Add(kube.KeyOf(obj))
}

func (k *keeper[T]) wantedAt(key kube.Key) (T, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	wanted, ok := k.wanted[key]
	return wanted, ok
}

func (k *keeper[T]) reconcile(ctx context.Context, key kube.Key) error {
	wanted, ours := k.wantedAt(key)
	if !ours {
		return nil
	}
	request, body := k.client.Post(), wanted.DeepCopyObject()
	if existing, exists := k.cache.Get(key.Namespace, key.Name); exists {
		request, body = k.client.Put().Name(key.Name), existing.DeepCopyObject()
		k.restore(body.(T), wanted)
		if equality.Semantic.DeepEqual(body, existing) {
			return nil
		}
	}
	err := request.NamespaceIfScoped(key.Namespace, key.Namespace != "").Resource(k.resource).Body(body).Do(ctx).Error()
	if err != nil && kube.AdmissionAdvice(err.Error()) != "" {
		k.wasRefused()
	}
	return err
}

func (k *keeper[T]) lacks(key kube.Key) error {
	if _, exists := k.cache.Get(key.Namespace, key.Name); !exists {
		return fmt.Errorf("%s does not exist", key)
	}
	return nil
}

func (k *keeper[T]) missing() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	for key := range k.wanted {
		if err := k.lacks(key); err != nil {
			return err
		}
	}
	if len(k.wanted) == 0 && len(k.cache.All()) == 0 {
		return errors.New("none is asked for yet")
	}
	return nil
}

// component is ready when all wanted objects exist, or a webhook refuses one: its owner needs the server in order to mend it.
func (k *keeper[T]) component() component.Component {
	objects := component.Func(func(ctx context.Context, status *component.Status) error {
		defer context.AfterFunc(k.refused, status.Ready)()
		return k.cache.ReadyWhen(k.missing).Run(ctx, status)
	})
	return component.Component{Name: k.resource, Runner: component.Together(
		component.Component{Name: "controller", Runner: k.loop},
		component.Component{Name: "objects", Runner: objects},
	)}
}
