//go:build linux

package node

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/yawl-dev/yawl/internal/node/lifecycle"
	"github.com/yawl-dev/yawl/internal/node/volume"
)

// removeFolder takes from a pod that has been released its logs, and then its records.
func (a *agent) removeFolder(uid types.UID) error {
	return errors.Join(a.paths.logs().Remove(uid), volume.RemoveAll(string(a.paths.pod(uid))))
}

// placeLogs comes before the pod's first container, and also serves those that are adopted.
func (w *worker) placeLogs(pod *corev1.Pod) {
	if err := w.agent.paths.logs().Place(pod, w.dir.logs("")); err != nil {
		w.log.Warn("log collectors will not find a pod's logs", "error", err)
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for name, c := range w.state.Containers {
		if c.Current != nil && c.Current.ID != "" {
			w.linkLog(pod, name, c.Current)
		}
	}
}

func (w *worker) linkLog(pod *corev1.Pod, container string, run *lifecycle.Run) {
	if err := w.agent.paths.logs().Link(pod, container, run.ID, w.dir.log(container, run.Attempt)); err != nil {
		w.log.Warn("log collectors may not find a container's log", "error", err)
	}
}
