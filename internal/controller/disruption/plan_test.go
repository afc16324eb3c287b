package disruption

import (
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/yawl-dev/yawl/internal/controller/workload"
	wt "github.com/yawl-dev/yawl/internal/controller/workload/workloadtest"
)

func TestHowManyMayGo(t *testing.T) {
	pods := []*corev1.Pod{
		wt.Pod("a", wt.Ready), wt.Pod("b", wt.Ready), wt.Pod("c", wt.Ready), wt.Pod("young", wt.Ready, wt.Aged(5*time.Second)),
		wt.Pod("unready", wt.Unready), wt.Pod("deleted", wt.Ready, wt.Deleted),
	}
	type spec = policyv1.PodDisruptionBudgetSpec
	atLeast := func(n string) spec { return spec{MinAvailable: new(intstr.Parse(n))} }
	for name, c := range map[string]struct {
		spec    spec
		evicted string
		ago     time.Duration
		failure error
		want    [3]int32 // healthy, desired, allowed
	}{
		"a number":                            {spec: atLeast("3"), want: [3]int32{4, 3, 1}},
		"a share rounds up":                   {spec: atLeast("50%"), want: [3]int32{4, 3, 1}},
		"a share that may be down rounds up":  {spec: spec{MaxUnavailable: new(intstr.Parse("30%"))}, want: [3]int32{4, 3, 1}},
		"too few":                             {spec: atLeast("100%"), want: [3]int32{4, 5, 0}},
		"an eviction that the cache lacks":    {spec: atLeast("3"), evicted: "a", ago: time.Minute, want: [3]int32{3, 3, 0}},
		"an eviction that never happened":     {spec: atLeast("3"), evicted: "a", ago: patience, want: [3]int32{4, 3, 1}},
		"a successor of the same second":      {spec: atLeast("3"), evicted: "young", ago: 5 * time.Second, want: [3]int32{4, 3, 1}},
		"none while the controller is unread": {spec: atLeast("1%"), failure: errors.New("no scale")},
	} {
		budget := &policyv1.PodDisruptionBudget{Spec: c.spec}
		budget.Status.DisruptionsAllowed = 9
		budget.Status.DisruptedPods = map[string]metav1.Time{c.evicted: metav1.NewTime(wt.Now.Add(-c.ago))}
		s, _ := plan(state{budget, pods, 5, c.failure}, &workload.Clock{Now: wt.Now})
		if got := [3]int32{s.CurrentHealthy, s.DesiredHealthy, s.DisruptionsAllowed}; got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
