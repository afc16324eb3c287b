//go:build linux

package runtime

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	specs "github.com/opencontainers/runtime-spec/specs-go"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/yawl-dev/yawl/internal/node/volume"
)

// A Container is all that goes into one run of a container.
type Container struct {
	ID      string
	Pod     *corev1.Pod
	Spec    *corev1.Container
	Handler string // one of Handlers, or empty for the default

	Image v1.Config
	// Layers are the image's folders, top first.
	Layers []string
	// VolumeLayers are the same for each image volume that it mounts.
	VolumeLayers map[string][]string
	// Scratch is a new folder on disk, for what the container writes.
	Scratch string
	Log     string
	// Stages is a folder to be made, for pods with a user namespace. Any user can enter those above it.
	Stages string

	// Command and Args are those of Spec, expanded. Env has NAME=VALUE, and later ones win.
	Command, Args, Env []string
	Mounts             []volume.Mount
	Devices            []volume.Device
	// CDI names devices of the Container Device Interface.
	CDI []string

	NetNS, Hostname string
	// Target is the ID of a container whose processes this one sees.
	Target string

	// Cgroup is empty on a node that has none.
	Cgroup    string
	Resources *specs.LinuxResources
	// ShowCgroup mounts what the container is to see of its cgroup, if that is of v1.
	ShowCgroup func(dir string) error
	// Unified says that the cgroups are v2.
	Unified  bool
	OOMScore int
}

// A ConfigError is a container that asks for what must not, or cannot, be given.
type ConfigError struct{ error }

// TerminationLog is the file in a scratch folder where a container leaves its last message.
func TerminationLog(scratch string) string { return filepath.Join(scratch, "termination-log") }

// Create makes a container's root file system and bundle, and returns who it will run as.
// Remove is due even if it fails.
func (r *Runtime) Create(ctx context.Context, c *Container) (*corev1.LinuxContainerUser, error) {
	p, err := r.program(c.Handler)
	if err != nil {
		return nil, err
	}
	if err := r.host.refuse(c, p); err != nil {
		return nil, ConfigError{err}
	}
	place := placement{root: r.Root(c.ID), sandbox: r.sandbox(c.Pod.UID)}
	if err := r.mountStack(c, place.root, c.Layers, c.Scratch); err != nil {
		return nil, err
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(c.Log), 0o750), writeFile(TerminationLog(c.Scratch), nil, 0o666)); err != nil {
		return nil, err
	}
	if place.user, err = c.user(place.root); err != nil {
		return nil, err
	}
	if err := checkMapped(place.user); err != nil {
		return nil, ConfigError{err}
	}
	if place.pidOf, err = r.processesOf(ctx, c, p); err != nil {
		return nil, err
	}
	if place.imageVolumes, err = c.imageVolumes(place.root); err != nil {
		return nil, err
	}
	if err := r.mountImages(c); err != nil {
		return nil, err
	}
	spec, err := r.host.spec(c, place)
	if err != nil {
		return nil, err
	}
	if spec.Process.ApparmorProfile, err = r.appArmorProfile(c, p); err != nil {
		return nil, ConfigError{err}
	}
	if err := r.showCgroup(c, p, spec); err != nil {
		return nil, err
	}
	if err := r.joinUsers(c, c.ID, spec); err != nil {
		return nil, err
	}
	user := &corev1.LinuxContainerUser{UID: int64(place.user.UID), GID: int64(place.user.GID)}
	for _, gid := range place.user.AdditionalGids {
		user.SupplementalGroups = append(user.SupplementalGroups, int64(gid))
	}
	return user, r.writeSpec(c.ID, c.inCgroup(spec))
}

// Root is where a container's root file system is mounted, from Create until Start. One with no cgroup has it until Remove.
func (r *Runtime) Root(id string) string { return filepath.Join(r.bundle(id), "rootfs") }

// processesOf returns the process whose namespace the container joins, or 0.
func (r *Runtime) processesOf(ctx context.Context, c *Container, p program) (int, error) {
	switch {
	case c.Pod.Spec.HostPID:
		return 0, nil
	case ptr.Deref(c.Pod.Spec.ShareProcessNamespace, false):
		return r.podInit(ctx, c, p)
	case c.Target == "":
		return 0, nil
	}
	status, err := r.Status(ctx, c.Target)
	if err == nil && status.Finished() {
		err = errors.New("the target container has ended")
	}
	return status.PID, err
}
