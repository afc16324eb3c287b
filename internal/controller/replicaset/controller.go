// Package replicaset keeps the pods of ReplicaSets and ReplicationControllers at their number.
package replicaset

import (
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/yawl-dev/yawl/internal/base/component"
	"github.com/yawl-dev/yawl/internal/base/kube"
	"github.com/yawl-dev/yawl/internal/base/reconcile"
	"github.com/yawl-dev/yawl/internal/controller/workload"
)

// New returns the controller of ReplicaSets.
func New(env *kube.Env) component.Runner {
	return newController(env, "replicaset", env.Client.AppsV1().RESTClient(), shape[*appsv1.ReplicaSet]{
		asSet: func(set *appsv1.ReplicaSet) *appsv1.ReplicaSet { return set },
		withStatus: func(set *appsv1.ReplicaSet, status appsv1.ReplicaSetStatus) (*appsv1.ReplicaSet, bool) {
			next := *set
			next.Status = status
			return &next, !equality.Semantic.DeepEqual(set.Status, status)
		},
	})
}

// A shape lets the controller treat the kind T as a ReplicaSet.
type shape[T kube.Object] struct {
	asSet      func(T) *appsv1.ReplicaSet
	withStatus func(T, appsv1.ReplicaSetStatus) (next T, changed bool)
}

type controller[T kube.Object] struct {
	shape    shape[T]
	loop     *reconcile.Loop[kube.Key]
	sets     *reconcile.Client[T]
	siblings kube.Index[T]
	pods     workload.Pods[T]
	pace     pace
}

func newController[T kube.Object](env *kube.Env, name string, api rest.Interface, shape shape[T]) component.Runner {
	c := &controller[T]{shape: shape, pace: pace{reported: map[kube.Key]time.Time{}}}
	c.loop = reconcile.New(env, name, c.reconcile)
	c.sets = reconcile.NewClient[T](c.loop, api)
	c.siblings = c.sets.ByController()
	c.pods = workload.NewPods(env, c.loop, name+"-controller", c.sets, func(obj T) *metav1.LabelSelector {
		return c.shape.asSet(obj).Spec.Selector
	})
	c.pods.Size = func(obj T) int32 { return *c.shape.asSet(obj).Spec.Replicas }
	return c.loop
}

func (c *controller[T]) reconcile(ctx context.Context, key kube.Key) error {
	obj, ok := c.sets.Get(key.Namespace, key.Name)
	if !ok {
		c.pace.forget(key)
		return nil
	}
	pods, err := c.pods.Claim(ctx, obj)
	if err != nil {
		return err
	}
	set, clock := c.shape.asSet(obj), &workload.Clock{Now: time.Now()}
	next := plan(set, pods, func() map[string]int { return c.crowding(obj) }, clock)

	fresh := make([]*corev1.Pod, next.create)
	for i := range fresh {
		fresh[i] = workload.NewPod(set, &set.Spec.Template)
	}
	stepErr := errors.Join(c.pods.Create(ctx, obj, fresh), c.pods.Delete(ctx, obj, next.remove))
	refusal, refused := errors.AsType[*workload.Refusal](stepErr)
	if stepErr != nil && !refused {
		return stepErr
	}

	// The status counts what the step did, so a Deployment that sees its
	// generation observed knows how many pods there are.
	if next.create > 0 || len(next.remove) > 0 {
		pods = c.pods.Owned(set.UID)
	}
	counted := status(set, pods, refusal, clock)
	if updated, changed := c.shape.withStatus(obj, counted); changed && clock.Reached(c.pace.due(key, set.Status, counted, clock.Now)) {
		if _, err := c.sets.UpdateStatus(ctx, updated); err != nil {
			return err
		}
	}
	c.loop.AddAt(key, clock.Wake)
	return stepErr
}

// crowding counts, by node, the active pods of every set that has the same owner as this one.
func (c *controller[T]) crowding(set T) map[string]int {
	owner := metav1.GetControllerOfNoCopy(set)
	if owner == nil {
		return nil
	}
	count := map[string]int{}
	for _, sibling := range c.siblings(string(owner.UID)) {
		for _, pod := range c.pods.Owned(sibling.GetUID()) {
			if workload.Active(pod) {
				count[pod.Spec.NodeName]++
			}
		}
	}
	return count
}
