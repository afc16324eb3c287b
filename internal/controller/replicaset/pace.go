package replicaset

import (
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/yawl-dev/yawl/internal/base/kube"
)

// progressPause is how far apart a set reports that more of its pods are ready, while others are still to come.
// Each report is two writes, the set's and its Deployment's, which take CPU from the pods that are starting.
const progressPause = 200 * time.Millisecond

// pace remembers when the sets that wait for pods last reported progress.
type pace struct {
	mu       sync.Mutex
	reported map[kube.Key]time.Time
}

// due is when the status next may replace old. That is now, unless it is mere progress.
func (p *pace) due(key kube.Key, old, next appsv1.ReplicaSetStatus, now time.Time) time.Time {
	if !mereProgress(old, next) {
		p.forget(key)
		return now
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if due := p.reported[key].Add(progressPause); due.After(now) {
		return due
	}
	p.reported[key] = now
	return now
}

func (p *pace) forget(key kube.Key) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.reported, key)
}

func mereProgress(old, next appsv1.ReplicaSetStatus) bool {
	onlyRose := next.ReadyReplicas >= old.ReadyReplicas && next.AvailableReplicas >= old.AvailableReplicas
	old.ReadyReplicas, old.AvailableReplicas = next.ReadyReplicas, next.AvailableReplicas
	return onlyRose && next.ReadyReplicas < next.Replicas && equality.Semantic.DeepEqual(old, next)
}
