//go:build linux

package cgroup

import (
	"errors"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// Show makes the group, and mounts at dir what a container in it sees at /sys/fs/cgroup on v1:
// a tmpfs with its own folder of each hierarchy, read-only.
func (g Group) Show(dir string) error {
	const harmless = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	if err := errors.Join(g.mkdir(), os.Mkdir(dir, 0o755)); err != nil {
		return err
	}
	if err := mount("tmpfs", dir, "tmpfs", harmless, "mode=755"); err != nil {
		return err
	}
	for _, h := range g.tree.hierarchies {
		if len(h.controllers) == 0 { // the v2 of a hybrid host
			continue
		}
		name := path.Base(h.mount)
		shown := path.Join(dir, name)
		if err := os.Mkdir(shown, 0o755); err != nil {
			return err
		}
		if err := mount(path.Join(h.mount, g.path), shown, "", unix.MS_BIND, ""); err != nil {
			return err
		}
		if err := mount("", shown, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY|harmless, ""); err != nil {
			return err
		}
		if err := linkControllers(dir, name); err != nil {
			return err
		}
	}
	return nil
}

// linkControllers lets a hierarchy such as "cpu,cpuacct" be found under each of its names.
func linkControllers(dir, hierarchy string) error {
	for controller := range strings.SplitSeq(hierarchy, ",") {
		if controller == hierarchy {
			continue
		}
		if err := os.Symlink(hierarchy, path.Join(dir, controller)); err != nil {
			return err
		}
	}
	return nil
}

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return &os.PathError{Op: "mount", Path: target, Err: err}
	}
	return nil
}
