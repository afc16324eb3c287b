// Package auth tests authentication, authorization and admission against a real server.
package auth

import (
	"context"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/yawl-dev/yawl/yawltest"
)

var (
	create metav1.CreateOptions
	update metav1.UpdateOptions
	get    metav1.GetOptions
	remove = *metav1.NewDeleteOptions(0)
)

// start gives the test a cluster with no node, so that pods stay as they were made.
func start(t *testing.T, options ...yawltest.Option) *yawltest.Cluster {
	t.Parallel()
	cluster, _ := yawltest.Start(t, append(options, yawltest.WithNodes(0))...)
	return cluster
}

func impersonating(cluster *yawltest.Cluster, user string, groups ...string) *kubernetes.Clientset {
	config := rest.CopyConfig(cluster.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: groups}
	return kubernetes.NewForConfigOrDie(config)
}

// bearing returns a client with only the token, and so an anonymous one if that is empty.
func bearing(cluster *yawltest.Cluster, token string) *kubernetes.Clientset {
	config := rest.AnonymousClientConfig(cluster.Config)
	config.BearerToken = token
	return kubernetes.NewForConfigOrDie(config)
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func podOn(node, name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: named(name), Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "c", Image: "x"}}}}
}

// An outcome is what a call returned. It lets a test check a call in one expression.
type outcome[T any] struct {
	value T
	err   error
}

func try[T any](value T, err error) outcome[T] { return outcome[T]{value, err} }

func did(err error) outcome[struct{}] { return outcome[struct{}]{err: err} }

func (o outcome[T]) ok(t *testing.T) T {
	t.Helper()
	if o.err != nil {
		t.Fatal(o.err)
	}
	return o.value
}

func (o outcome[T]) fails(t *testing.T, message string) {
	t.Helper()
	if o.err == nil || !strings.Contains(o.err.Error(), message) {
		t.Errorf("got error %v, want %q", o.err, message)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	if err := wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return done(), nil }); err != nil {
		t.Fatalf("gave up waiting until %s", what)
	}
}
