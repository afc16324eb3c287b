//go:build linux

package node

import (
	"errors"
	"fmt"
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
// manifests, have said whether its pod is still wanted. A pod whose record
// is lost keeps its volumes and logs until then.
func (m *podManager) restore() {
	recorded := map[string]bool{}
	for _, uid := range m.agent.paths.pods() {
		record := diskRecord{dir: m.agent.paths.pod(uid)}
		state, err := record.load()
		if err != nil {
			if !errors.Is(err, os.ErrNotExist) {
				m.agent.log.Warn("a pod's record is damaged, so its past is taken from its status", "uid", uid, "error", err)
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
		w := newWorker(m.agent, state, record)
		m.add(w)
		if !w.static {
			m.bound.Add(uid)
		}
	}

	holders, err := m.agent.holds.containers()
	for _, id := range slices.Concat(holders, m.agent.runtime.Containers()) {
		if !recorded[id] {
			err = errors.Join(err, m.agent.runtime.Remove(m.agent.life, id), m.agent.holds.release(id))
		}
	}
	uids := slices.Concat(m.agent.paths.pods(), m.agent.cgroups.Pods(), m.agent.volumes.Pods(), m.agent.devices.Pods(), m.agent.Network.Attached(), m.agent.runtime.Sandboxes())
	for _, uid := range slices.Compact(slices.Sorted(slices.Values(uids))) {
		if m.worker(uid) == nil {
			err = errors.Join(err, m.agent.releaseSandbox(uid))
			m.unrecorded[uid] = true
			m.bound.Add(uid)
		}
	}
	if err != nil {
		m.agent.log.Warn("cannot clear away all that an earlier run left", "error", err)
	}
}

// removeUnrecorded removes what is left of a pod that has neither a record nor an object.
func (m *podManager) removeUnrecorded(uid types.UID) error {
	if err := errors.Join(m.agent.releasePod(uid), m.agent.removeFolder(uid)); err != nil {
		return fmt.Errorf("clearing away a pod of an earlier run: %w", err)
	}
	delete(m.unrecorded, uid)
	return nil
}

// releasePod takes from a pod all but its records and logs.
func (a *agent) releasePod(uid types.UID) error {
	if err := a.releaseSandbox(uid); err != nil {
		return err
	}
	return errors.Join(a.volumes.Remove(uid), a.devices.Release(uid))
}

// releaseSandbox takes from a pod what a reboot would.
func (a *agent) releaseSandbox(uid types.UID) error {
	if err := a.cgroups.Pod(uid).Remove(); err != nil {
		return err
	}
	return errors.Join(
		a.runtime.RemoveSandbox(a.life, uid),
		a.Network.Detach(uid),
		volume.RemoveAll(a.paths.pod(uid).scratch("")),
	)
}

// adopt brings a state from disk up to date with the containers, and watches those that run.
func (w *worker) adopt() {
	lost := w.state.Sandbox.Up && !w.agent.runtime.HasSandbox(w.uid)
	for spec := range lifecycle.Specs(w.state.Pod) {
		c := w.state.Containers[spec.Name]
		if next := c.Next; next != nil {
			if status, err := w.agent.runtime.Status(w.agent.life, next.ID); errors.Is(err, supervisor.ErrUnknown) {
				w.state.StartAbandoned(spec.Name)
				w.discard(next.ID)
			} else {
				w.state.Launched(spec.Name, status.StartedAt)
				if err == nil && w.agent.cgroups.Enforced() {
					w.agent.runtime.HandedOver(next.ID)
				}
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
