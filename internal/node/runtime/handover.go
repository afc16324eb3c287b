//go:build linux

package runtime

import (
	"os"
	"path/filepath"
	"slices"

	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// runc checks the path of each mount that it makes, and reads and copies all of the host's.
// So it is handed few, and those leave the host once the container has its own copies.

func (r *Runtime) cgroupView(id string) string { return filepath.Join(r.bundle(id), "cgroups") }

// showCgroup hands over /sys/fs/cgroup as one mount. On cgroup v1 it is a dozen, and would take a sixth of runc's time.
func (r *Runtime) showCgroup(c *Container, p program, spec *specs.Spec) error {
	i := slices.IndexFunc(spec.Mounts, isCgroupMount)
	if i < 0 || p.name != "runc" || c.ShowCgroup == nil || c.privileged() || ownUsers(c.Pod) {
		return nil
	}
	view := r.cgroupView(c.ID)
	spec.Mounts[i] = specs.Mount{Type: "bind", Source: view, Destination: spec.Mounts[i].Destination, Options: []string{"rbind", "rprivate"}}
	return c.ShowCgroup(view)
}

func isCgroupMount(m specs.Mount) bool { return m.Type == "cgroup" }

// HandedOver is for a container that has been started. One with no cgroup needs its root, by which its processes are found.
func (r *Runtime) HandedOver(id string) {
	if _, err := os.Stat(filepath.Join(r.dir, "runc", id)); err != nil {
		return
	}
	for _, mount := range []string{r.cgroupView(id), r.Root(id)} {
		_ = unix.Unmount(mount, unix.MNT_DETACH) // There may be none, and what stays goes with the bundle.
	}
}
