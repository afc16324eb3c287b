package job

import (
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/yawl-dev/yawl/internal/controller/workload"
)

const (
	firstBackoff   = 10 * time.Second
	longestBackoff = 10 * time.Minute
)

// attempts is the failures of a Job since its last success, or those of one index.
type attempts struct {
	counted, ignored int
	last             time.Time
}

// retryAt is when the next pod may start.
func (a attempts) retryAt() time.Time {
	n := a.counted + a.ignored
	if n <= 0 || a.last.IsZero() {
		return time.Time{}
	}
	return a.last.Add(min(firstBackoff<<min(n-1, 10), longestBackoff))
}

// after adds pods that have ended.
func (a attempts) after(ended []*corev1.Pod) attempts {
	slices.SortFunc(ended, func(x, y *corev1.Pod) int { return endTime(x).Compare(endTime(y)) })
	for _, pod := range ended {
		if pod.Status.Phase == corev1.PodSucceeded {
			a = attempts{}
		} else {
			a = attempts{counted: a.counted + 1, last: endTime(pod)}
		}
	}
	return a
}

// attemptsBefore reads the failures that an index had when the pod was made.
func attemptsBefore(pod *corev1.Pod) attempts {
	// An absent annotation means 0.
	counted, _ := strconv.Atoi(pod.Annotations[batchv1.JobIndexFailureCountAnnotation])
	ignored, _ := strconv.Atoi(pod.Annotations[batchv1.JobIndexIgnoredFailureCountAnnotation])
	return attempts{counted: counted, ignored: ignored}
}

// endTime is when a pod's last container ended, or failing that, the best that the pod tells.
func endTime(pod *corev1.Pod) time.Time {
	end := pod.CreationTimestamp.Time
	later := func(t time.Time) {
		if t.After(end) {
			end = t
		}
	}
	if pod.DeletionTimestamp != nil {
		later(pod.DeletionTimestamp.Add(-workload.Seconds(ptr.Deref(pod.DeletionGracePeriodSeconds, 0))))
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if c.State.Terminated != nil {
			later(c.State.Terminated.FinishedAt.Time)
		}
	}
	return end
}
