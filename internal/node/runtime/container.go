//go:build linux

package runtime

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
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
	// Scratch is a new folder on disk, for what the container writes.
	Scratch string
	Log     string

	// Command and Args are those of Spec, expanded. Env has NAME=VALUE, and later ones win.
	Command, Args, Env []string
	Mounts             []volume.Mount

	NetNS, Hostname string
	// Target is the ID of a container whose processes this one sees.
	Target string

	Cgroup    string
	Resources *specs.LinuxResources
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
	place := placement{root: filepath.Join(r.bundle(c.ID), "rootfs"), sandbox: r.sandbox(c.Pod.UID)}
	if err := mountRoot(place.root, c.Layers, c.Scratch); err != nil {
		return nil, err
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(c.Log), 0o700), writeFile(TerminationLog(c.Scratch), nil, 0o666)); err != nil {
		return nil, err
	}
	if place.user, err = c.user(place.root); err != nil {
		return nil, err
	}
	if place.pidOf, err = r.processesOf(ctx, c, p); err != nil {
		return nil, err
	}
	if place.imageVolumes, err = c.imageVolumes(place.root); err != nil {
		return nil, err
	}
	spec, err := r.host.spec(c, place)
	if err != nil {
		return nil, err
	}
	user := &corev1.LinuxContainerUser{UID: int64(place.user.UID), GID: int64(place.user.GID)}
	for _, gid := range place.user.AdditionalGids {
		user.SupplementalGroups = append(user.SupplementalGroups, int64(gid))
	}
	return user, r.writeSpec(c.ID, spec)
}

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

// imageVolumes keeps the folders that an image declares as volumes writable under a read-only root.
func (c *Container) imageVolumes(root string) ([]volume.Mount, error) {
	if !ptr.Deref(c.security().ReadOnlyRootFilesystem, false) {
		return nil, nil
	}
	var mounts []volume.Mount
	for _, path := range slices.Sorted(maps.Keys(c.Image.Volumes)) {
		// Nothing runs in root yet, so no link can change between this and the mount.
		source, err := securejoin.SecureJoin(root, path)
		if err != nil {
			return nil, err
		}
		if err := os.MkdirAll(source, 0o755); err != nil {
			return nil, err
		}
		if source != root {
			mounts = append(mounts, volume.Mount{Source: source, Destination: path})
		}
	}
	return mounts, nil
}

func mountRoot(root string, layers []string, scratch string) error {
	upper, work := filepath.Join(scratch, "upper"), filepath.Join(scratch, "work")
	for _, dir := range []string{root, upper, work} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	if err := os.Chmod(upper, 0o755); err != nil { // which is the mode of the container's /
		return err
	}
	// Options must fit in a page and cannot quote every character, so folders go by descriptor.
	var short []string
	for _, dir := range append([]string{upper, work}, layers...) {
		f, err := os.Open(dir)
		if err != nil {
			return err
		}
		defer f.Close()
		short = append(short, fmt.Sprint("/proc/self/fd/", f.Fd()))
	}
	options := fmt.Sprintf("upperdir=%s,workdir=%s,lowerdir=%s,index=off", short[0], short[1], strings.Join(short[2:], ":"))
	// Without volatile, every unmount would sync the whole disk for the sake of a layer that is about to be deleted.
	err := unix.Mount("overlay", root, "overlay", 0, options+",volatile")
	if errors.Is(err, unix.EINVAL) { // Linux has it since 5.10.
		err = unix.Mount("overlay", root, "overlay", 0, options)
	}
	if err != nil {
		return fmt.Errorf("mount the image with overlayfs, which needs the data directory on a file system such as ext4, xfs or btrfs: %w", err)
	}
	return nil
}
