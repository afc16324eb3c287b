//go:build linux

package volume

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// RemoveAll is os.RemoveAll for a tree that may have mounts in it or on it. It
// detaches them. The kernel keeps it from entering one, even one that appears meanwhile.
func RemoveAll(name string) error {
	name = filepath.Clean(name)
	parent, err := unix.Open(filepath.Dir(name), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) {
		return nil
	} else if err != nil {
		return pathError("remove", name, err)
	}
	defer unix.Close(parent)
	return pathError("remove", name, removeAt(parent, filepath.Base(name)))
}

func removeAt(parent int, name string) error {
	for {
		err := unix.Unlinkat(parent, name, 0)
		if errors.Is(err, unix.EISDIR) {
			if err = emptyAt(parent, name); err == nil {
				err = unix.Unlinkat(parent, name, unix.AT_REMOVEDIR)
			}
		}
		switch {
		case errors.Is(err, unix.ENOENT):
			return nil
		case !errors.Is(err, unix.EBUSY) && !errors.Is(err, unix.EXDEV):
			return err
		}
		// It is a mount point, perhaps of several mounts.
		if err := detach(fdPath(parent) + "/" + name); err != nil {
			return err
		}
	}
}

func emptyAt(parent int, name string) error {
	fd, err := openBeneath(parent, name, unix.O_DIRECTORY, unix.RESOLVE_NO_XDEV|unix.RESOLVE_NO_SYMLINKS)
	if err != nil {
		return err
	}
	dir := os.NewFile(uintptr(fd), name)
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := removeAt(fd, name); err != nil {
			return err
		}
	}
	return nil
}

// Unmount detaches every mount below dir, and deletes nothing.
func Unmount(dir string) error {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(dir))
	// A mount takes those inside it along, so the outermost go first.
	slices.SortFunc(mounts, func(a, b *mountinfo.Info) int { return strings.Compare(a.Mountpoint, b.Mountpoint) })
	for _, mount := range mounts {
		if mount.Mountpoint == dir {
			continue
		}
		if failure := detach(mount.Mountpoint); !errors.Is(failure, unix.EINVAL) && !errors.Is(failure, unix.ENOENT) {
			err = errors.Join(err, pathError("unmount", mount.Mountpoint, failure))
		}
	}
	return err
}

// detach removes the top mount at name, with those inside it. They are made
// private first: unmounting the copy of a shared mount would unmount the original.
func detach(name string) error {
	fd, err := unix.Open(name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	err = unix.Mount("", fdPath(fd), "", unix.MS_PRIVATE|unix.MS_REC, "")
	unix.Close(fd)
	if err != nil {
		return err
	}
	return unix.Unmount(name, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
}

func isMounted(dir string) bool {
	mounted, _ := mountinfo.Mounted(dir)
	return mounted
}

// pathError is nil if err is.
func pathError(operation, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: operation, Path: name, Err: err}
}
