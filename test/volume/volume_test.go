//go:build linux

// Package volume tests, against a real API server, what a transcript cannot see or wait for.
package volume

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/yawl-dev/yawl/internal/node/volume"
	"github.com/yawl-dev/yawl/test/sandbox"
	"github.com/yawl-dev/yawl/yawltest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	if wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return done(), nil }) != nil {
		t.Fatalf("gave up waiting until %s", what)
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// through returns a client whose requests pass by tap.
func through(config *rest.Config, tap func(r *http.Request, next http.RoundTripper) (*http.Response, error)) kubernetes.Interface {
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeJSON
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) { return tap(r, next) })
	})
	return kubernetes.NewForConfigOrDie(config)
}

func TestATokenIsRenewed(t *testing.T) {
	if !sandbox.Enter(t) {
		return
	}
	cluster, config := yawltest.Start(t)
	// No token is issued for less than ten minutes, so the node is told of a shorter life.
	hurried := through(config, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		response, err := next.RoundTrip(r)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		response.Body = io.NopCloser(bytes.NewReader(bytes.Replace(body, []byte(`"expirationSeconds":3607`), []byte(`"expirationSeconds":   1`), 1)))
		return response, err
	})
	pod, err := cluster.Client.CoreV1().Pods("default").Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "app"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}, metav1.CreateOptions{})
	check(t, err)

	dir, objects := t.TempDir(), volume.NewObjects(cluster.Client)
	defer objects.Close()
	defer func() { check(t, volume.Unmount(dir)) }()
	manager := volume.NewManager(volume.Config{Dir: dir, Client: hurried, Objects: objects, Log: slog.Default()})
	defer manager.Close()
	eventually(t, "the volume is ready", func() bool { return manager.Setup(t.Context(), pod) == nil })
	mounts, err := manager.Mounts(pod, &pod.Spec.Containers[0], nil)
	check(t, err)
	token := func() string {
		text, err := os.ReadFile(mounts[0].Source + "/token")
		check(t, err)
		return string(text)
	}

	first := token()
	eventually(t, "the token changes", func() bool { return token() != first })
	review, err := cluster.Client.AuthenticationV1().TokenReviews().Create(t.Context(),
		&authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token()}}, metav1.CreateOptions{})
	check(t, err)
	if review.Status.User.Username != "system:serviceaccount:default:default" {
		t.Errorf("the new token's review: %+v", review.Status)
	}
}

func TestPodsShareOneWatchByName(t *testing.T) {
	cluster, config := yawltest.Start(t)
	var open, begun atomic.Int32
	objects := volume.NewObjects(through(config, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if !strings.Contains(r.URL.RawQuery, "fieldSelector=metadata.name%3Dsettings") {
			t.Errorf("asked for more than one name: %s", r.URL)
		}
		if r.URL.Query().Has("watch") {
			begun.Add(1)
			open.Add(1)
			context.AfterFunc(r.Context(), func() { open.Add(-1) })
		}
		return next.RoundTrip(r)
	}))
	defer objects.Close()

	var woken atomic.Int32
	for _, pod := range []types.UID{"a", "b", "c"} {
		objects.Subscribe(pod, func() { woken.Add(1) })
		if _, err := objects.ConfigMap(t.Context(), pod, "default", "settings"); !apierrors.IsNotFound(err) {
			t.Fatalf("a ConfigMap that does not exist: %v", err)
		}
	}
	objects.Release("a")
	_, err := cluster.Client.CoreV1().ConfigMaps("default").Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "settings"}}, metav1.CreateOptions{})
	check(t, err)
	eventually(t, "both pods are woken", func() bool { return woken.Load() == 2 })
	_, err = objects.ConfigMap(t.Context(), "b", "default", "settings")
	check(t, err)

	objects.Release("b")
	objects.Release("c")
	eventually(t, "the watch ends", func() bool { return open.Load() == 0 })
	if begun.Load() != 1 {
		t.Errorf("%d watches were begun", begun.Load())
	}
}
