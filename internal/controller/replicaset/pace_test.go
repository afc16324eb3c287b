package replicaset

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/yawl-dev/yawl/internal/base/kube"
)

func TestOnlyProgressIsPaced(t *testing.T) {
	counts := func(replicas, ready int32) appsv1.ReplicaSetStatus {
		return appsv1.ReplicaSetStatus{Replicas: replicas, ReadyReplicas: ready, AvailableReplicas: ready}
	}
	key, began := kube.Key{Name: "web"}, time.Now()
	for _, c := range []struct {
		name        string
		next        appsv1.ReplicaSetStatus
		after, want time.Duration
	}{
		{"one more is ready", counts(5, 2), time.Millisecond, progressPause},
		{"the pause is over", counts(5, 2), time.Second, time.Second},
		{"all are ready", counts(5, 5), time.Millisecond, time.Millisecond},
		{"one is ready no longer", counts(5, 0), time.Millisecond, time.Millisecond},
		{"a pod was added", counts(6, 2), time.Millisecond, time.Millisecond},
	} {
		p := pace{reported: map[kube.Key]time.Time{}}
		if due := p.due(key, counts(5, 0), counts(5, 1), began); !due.Equal(began) {
			t.Fatalf("the first ready pod is reported after %v", due.Sub(began))
		}
		if got := p.due(key, counts(5, 1), c.next, began.Add(c.after)).Sub(began); got != c.want {
			t.Errorf("%s: due after %v, want %v", c.name, got, c.want)
		}
	}
}
