package scheduling

import (
	"context"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	watchtools "k8s.io/client-go/tools/watch"
)

// patience bounds a failure, and says nothing of speed.
const patience = 2 * time.Minute

// must turns the error of a call into a panic, which fails the test at that line.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

type watcher interface {
	Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error)
}

// await follows one object from the given version on, until done holds.
func await[T interface {
	runtime.Object
	metav1.Object
}](t testing.TB, client watcher, obj T, done func(obj T, deleted bool) bool) T {
	t.Helper()
	if done(obj, false) {
		return obj
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	w := must(client.Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + obj.GetName(), ResourceVersion: obj.GetResourceVersion()}))
	_, err := watchtools.UntilWithoutRetry(ctx, w, func(e watch.Event) (bool, error) {
		obj = e.Object.(T)
		return done(obj, e.Type == watch.Deleted), nil
	})
	if err != nil {
		t.Fatalf("waiting for %s: %v\nlast seen: %v", obj.GetName(), err, obj)
	}
	return obj
}

func createNamespace(t testing.TB, client kubernetes.Interface, name string) *corev1.Namespace {
	return must(client.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{}))
}
