package workload

import (
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	wt "github.com/yawl-dev/yawl/internal/controller/workload/workloadtest"
)

func TestLeastMissedFirst(t *testing.T) {
	restarted := func(pod *corev1.Pod) { pod.Status.ContainerStatuses = []corev1.ContainerStatus{{RestartCount: 2}} }
	pods := []*corev1.Pod{
		wt.Pod("dear", wt.On("full"), wt.ReadyFor(0), wt.Annotated(corev1.PodDeletionCost, "5")),
		wt.Pod("old", wt.Ready),
		wt.Pod("young", wt.Ready, wt.Aged(time.Minute)),
		wt.Pod("restarted", wt.Ready, restarted),
		wt.Pod("just-ready", wt.ReadyFor(time.Second)),
		wt.Pod("crowded", wt.On("full"), wt.Ready),
		wt.Pod("cheap", wt.Ready, wt.Annotated(corev1.PodDeletionCost, "-1")),
		wt.Pod("unready", wt.Unready, wt.Annotated(corev1.PodDeletionCost, "9")),
		wt.Pod("pending", wt.On("node")),
		wt.Pod("nodeless", wt.Ready, wt.On("")),
		wt.Pod("unscheduled"),
	}
	LeastMissedFirst(pods, map[string]int{"full": 2, "node": 1})
	wt.WantNames(t, "order", pods, "unscheduled", "nodeless", "pending", "unready", "cheap", "crowded", "just-ready", "restarted", "young", "old", "dear")
}

func TestClockWakesForTheFirstPodToBecomeAvailable(t *testing.T) {
	clock := &Clock{Now: wt.Now}
	for ready, want := range map[time.Duration]bool{2 * time.Second: false, 7 * time.Second: false, 10 * time.Second: true} {
		if got := clock.Available(wt.Pod("p", wt.ReadyFor(ready)), 10); got != want {
			t.Errorf("ready for %v: available is %v", ready, got)
		}
	}
	if got := clock.Wake.Sub(wt.Now); got != 3*time.Second {
		t.Errorf("wakes in %v, want 3s", got)
	}
}

func TestEachStopsWithTheBatchThatFails(t *testing.T) {
	full := errors.New("quota")
	for room, want := range map[int32]int32{0: 1, 4: 7, 100: 100} {
		var calls atomic.Int32
		err := Each(make([]int, 100), func(int) error {
			if calls.Add(1) > room {
				return full
			}
			return nil
		})
		if calls.Load() != want || errors.Is(err, full) != (room < 100) {
			t.Errorf("room for %d: %d calls and error %v, want %d calls", room, calls.Load(), err, want)
		}
	}
}

func TestASelectorsKeyIsAmongTheKeysOfWhatItMatches(t *testing.T) {
	some := rapid.MapOf(rapid.SampledFrom([]string{"a", "b", "c"}), rapid.SampledFrom([]string{"", "1"}))
	wt.Check(t, func(t *rapid.T) {
		selector := some.Draw(t, "selector")
		obj := &metav1.ObjectMeta{Namespace: "ns", Labels: labels.Merge(some.Draw(t, "labels"), selector)}
		if key := SelectorKey("ns", &metav1.LabelSelector{MatchLabels: selector}); !slices.Contains(LabelKeys(obj), key) {
			t.Fatalf("%q is not in %q", key, LabelKeys(obj))
		}
	})
}

func TestHashedNamesAreValidAndDistinct(t *testing.T) {
	one, two := wt.Template("one"), wt.Template("two")
	hash := Hash(&one, nil)
	if hash != Hash(&one, new(int32(0))) || hash == Hash(&one, new(int32(1))) || hash == Hash(&two, nil) {
		t.Error("a hash must depend on the template and the number of collisions, and on nothing else")
	}
	for _, owner := range []string{strings.Repeat("a.", 126) + "a", "b" + strings.Repeat("a.", 125) + "a"} {
		if problems := validation.IsDNS1123Subdomain(HashedName(owner, hash)); problems != nil {
			t.Error(problems)
		}
	}
}

func TestARevisionIsKnownHoweverItWasEncoded(t *testing.T) {
	revision := &appsv1.ControllerRevision{Data: runtime.RawExtension{Raw: []byte(
		`{"spec":{"template":{"$patch":"replace","metadata":{"creationTimestamp":null,"labels":{"app":"test"}},"spec":{"containers":[{"image":"one","name":"app"}]}}}}`,
	)}}
	for image, want := range map[string]bool{"one": true, "two": false} {
		template := wt.Template(image)
		patch, err := restoringPatch(&template)
		if got := holds(revision, &template, patch); err != nil || got != want {
			t.Errorf("image %s: got %v, %v", image, got, err)
		}
	}
}
