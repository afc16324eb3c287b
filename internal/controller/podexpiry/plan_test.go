package podexpiry

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestSurplus(t *testing.T) {
	pod := func(name string, created int64, reason string) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.Unix(created, 0)}, Status: corev1.PodStatus{Reason: reason}}
	}
	for limit, want := range map[int][]string{3: nil, 2: {"evicted"}, 1: {"evicted", "old"}} {
		var got []string
		for _, p := range surplus([]*corev1.Pod{pod("new", 2, ""), pod("evicted", 3, "Evicted"), pod("old", 1, "")}, limit) {
			got = append(got, p.Name)
		}
		if !slices.Equal(got, want) {
			t.Errorf("keeping %d: got %v, want %v", limit, got, want)
		}
	}
}
