//go:build linux

package node

import (
	"errors"
	"os"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/yawl-dev/yawl/internal/node/lifecycle"
	"github.com/yawl-dev/yawl/internal/node/supervisor"
	"github.com/yawl-dev/yawl/internal/node/volume"
)

// restore gives a worker to each pod on disk, and clears away what an earlier
// agent made but did not live to record. A worker starts when the API, or the
// manifests, have said whether its pod is still wanted.
func (r *roster) restore() {
	recorded := map[string]bool{}
	for _, uid := range r.paths.pods() {
		record := diskRecord{dir: r.paths.pod(uid)}
		state, err := record.load()
		if err != nil {
			if !errors.Is(err, os.ErrNotExist) {
				r.log.Warn("a pod's record is damaged, so its past is taken from its status", "uid", uid, "error", err)
			}
			continue
		}
		for _, c := range state.Containers {
			for _, run := range []*lifecycle.Run{c.Current, c.Next} {
				if run.Running() {
					recorded[run.ID] = true
				}
			}
		}
		w := newWorker(r.agent, state, record)
		r.add(w)
		if !w.static {
			r.bound.Add(uid)
		}
	}

	holders, err := r.images.Holders()
	for _, id := range slices.Concat(holders, r.runtime.Containers()) {
		if !recorded[id] {
			err = errors.Join(err, r.runtime.Remove(r.life, id), r.images.Release(id))
		}
	}
	uids := slices.Concat(r.paths.pods(), r.cgroups.Pods(), r.volumes.Pods(), r.Network.Attached(), r.runtime.Sandboxes())
	for _, uid := range slices.Compact(slices.Sorted(slices.Values(uids))) {
		if r.worker(uid) == nil {
			err = errors.Join(err, r.releasePod(uid), volume.RemoveAll(string(r.paths.pod(uid))))
		}
	}
	if err != nil {
		r.log.Warn("cannot clear away all that an earlier run left", "error", err)
	}
}

// releasePod takes from a pod all but its records and logs.
func (a *agent) releasePod(uid types.UID) error {
	if err := a.cgroups.Pod(uid).Remove(); err != nil {
		return err
	}
	return errors.Join(
		a.runtime.RemoveSandbox(a.life, uid),
		a.Network.Detach(uid),
		a.volumes.Remove(uid),
		volume.RemoveAll(a.paths.pod(uid).scratch("")),
	)
}

// adopt brings a state from disk up to date with the containers, and watches those that run.
func (w *worker) adopt() {
	lost := w.state.Sandbox.Up && !w.runtime.HasSandbox(w.uid)
	for spec := range lifecycle.Specs(w.state.Pod) {
		c := w.state.Containers[spec.Name]
		if next := c.Next; next != nil {
			if status, err := w.runtime.Status(w.life, next.ID); errors.Is(err, supervisor.ErrUnknown) {
				w.state.StartAbandoned(spec.Name)
				w.discard(next.ID)
			} else {
				w.state.Launched(spec.Name, status.StartedAt)
			}
		}
		switch run := c.Current; {
		case !run.Running():
		case lost:
			w.state.Exited(spec.Name, lifecycle.Lost(time.Now()))
			w.discard(run.ID)
		default:
			w.watch(spec, run)
		}
	}
	if lost {
		w.state.SandboxLost()
	}
}
