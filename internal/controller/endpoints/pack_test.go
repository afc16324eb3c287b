package endpoints

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

var web = &corev1.Service{
	ObjectMeta: metav1.ObjectMeta{Name: "web", UID: "web"},
	Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Protocol: corev1.ProtocolTCP, Port: 80, TargetPort: intstr.FromString("http")}}},
}

func newMember(n int, port int32, ready bool) member {
	pod := &corev1.Pod{
		Spec:   corev1.PodSpec{Containers: []corev1.Container{{Ports: []corev1.ContainerPort{{Name: "http", Protocol: corev1.ProtocolTCP, ContainerPort: port}}}}},
		Status: corev1.PodStatus{PodIP: fmt.Sprintf("10.244.%d.%d", n/256, n%256)},
	}
	if pod.Name = fmt.Sprint(n); ready {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	}
	return member{Pod: pod}
}

func TestSlicesFollowPodsWithFewWrites(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	members := map[int]member{}
	stored := map[string]*discoveryv1.EndpointSlice{}
	made := 0
	sync := func() (count int) {
		w := pack(slices.Collect(maps.Values(stored)), podGroups(web, slices.Collect(maps.Values(members))))
		for _, s := range w.create {
			made++
			s.Name = fmt.Sprint(made)
		}
		for _, s := range slices.Concat(w.create, w.update) {
			stored[s.Name] = s
		}
		for _, s := range w.delete {
			delete(stored, s.Name)
		}
		return len(w.create) + len(w.update) + len(w.delete)
	}
	for round := range 200 {
		changes := []int{1, 1, 1, 300}[r.IntN(4)]
		for range changes {
			if n := r.IntN(500); r.IntN(3) == 0 {
				delete(members, n)
			} else {
				members[n] = newMember(n, []int32{80, 80, 80, 81}[r.IntN(4)], r.IntN(2) == 0)
			}
		}
		if r.IntN(20) == 0 {
			clear(members)
		} else if writes := sync(); changes == 1 && writes > 2 {
			t.Fatalf("round %d: one pod changed, and it took %d writes", round, writes)
		}
		if sync(); sync() != 0 || len(stored) == 0 {
			t.Fatalf("round %d: no steady state, with %d slices", round, len(stored))
		}

		var got, want []string
		for _, s := range stored {
			if len(s.Endpoints) > sliceSize || len(s.Endpoints) == 0 && len(stored) > 1 {
				t.Fatalf("round %d: one of %d slices has %d endpoints", round, len(stored), len(s.Endpoints))
			}
			for _, e := range s.Endpoints {
				got = append(got, fmt.Sprint(e.Addresses[0], " ", *s.Ports[0].Port, *e.Conditions.Ready))
			}
		}
		for _, m := range members {
			want = append(want, fmt.Sprint(m.Status.PodIP, " ", m.Spec.Containers[0].Ports[0].ContainerPort, len(m.Status.Conditions) > 0))
		}
		slices.Sort(got)
		if slices.Sort(want); !slices.Equal(got, want) {
			t.Fatalf("round %d: the slices have %v, want %v", round, got, want)
		}
	}
}

func TestFullEndpointsKeepReadyAddresses(t *testing.T) {
	var members []member
	for n := range 1200 {
		members = append(members, newMember(n, 80, n%4 != 0))
	}
	legacy := legacyFor(web, podGroups(web, members))
	if s := legacy.Subsets[0]; len(s.Addresses) != 900 || len(s.NotReadyAddresses) != 100 || legacy.Annotations[corev1.EndpointsOverCapacity] != "truncated" {
		t.Errorf("%d ready and %d not, with annotations %v", len(s.Addresses), len(s.NotReadyAddresses), legacy.Annotations)
	}
}
