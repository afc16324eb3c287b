package datadir

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
)

// lostAndFound is at the top of a file system that was made for the data directory.
const lostAndFound Entry = "lost+found"

// Wipe deletes the cluster, but for the entries in keep. It deletes nothing while anything is mounted inside the directory.
func (d Dir) Wipe(keep ...Entry) error {
	if err := d.Check(); err != nil {
		return err
	}
	mounts, err := mountinfo.GetMounts(nil)
	if err != nil {
		return err
	}
	for _, m := range mounts {
		if strings.HasPrefix(m.Mountpoint, string(d)+"/") {
			return fmt.Errorf("nothing was deleted, because %q is a mount point: unmount it, then run `yawl down --wipe` again", m.Mountpoint)
		}
	}
	entries, err := os.ReadDir(string(d))
	if err != nil {
		return err
	}
	// The format goes last, so that a wipe that was cut short can be repeated.
	for _, e := range entries {
		if entry := Entry(e.Name()); entry != formatFile && entry != lostAndFound && !slices.Contains(keep, entry) {
			if err := os.RemoveAll(d.Path(entry)); err != nil {
				return err
			}
		}
	}
	if err := os.Remove(d.Path(formatFile)); err != nil {
		return err
	}
	_ = os.Remove(string(d)) // stays if it is itself a mount point, or in a folder of somebody else's
	return nil
}
