package store

import (
	"os"

	"golang.org/x/sys/unix"
)

// fill writes out the blocks of a segment that were only allocated. The fsync of a later write then has no extent to
// convert, which halves it. The pages are dirtied through a mapping and keep their content, so etcd may write meanwhile.
//
// Nothing depends on it, and it needs Linux 5.14, so a failure is passed over.
func fill(path string) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer file.Close()
	if hole, err := file.Seek(0, unix.SEEK_HOLE); err != nil || hole >= logSegment || !overwritesInPlace(file) {
		return
	}
	pages, err := unix.Mmap(int(file.Fd()), 0, logSegment, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return
	}
	_ = unix.Madvise(pages, unix.MADV_POPULATE_WRITE)
	_ = unix.Munmap(pages)
	_ = unix.Fdatasync(int(file.Fd()))
}

// overwritesInPlace is false for btrfs and its like, where filling would use up the blocks that were set aside for a full disk.
func overwritesInPlace(file *os.File) bool {
	var fs unix.Statfs_t
	return unix.Fstatfs(int(file.Fd()), &fs) == nil && (fs.Type == unix.EXT4_SUPER_MAGIC || fs.Type == unix.XFS_SUPER_MAGIC)
}
