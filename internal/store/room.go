package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	bolt "go.etcd.io/bbolt"
	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/storage/datadir"
)

const (
	// wantedSpares is how many segments of the log are held for a full disk, besides the two that etcd will use next.
	wantedSpares = 2
	// elbowRoom is what setting aside leaves free, for the small files that a start writes.
	elbowRoom = 1 << 20
	// headroom is how far one write may grow the database, which copies the values beside it too.
	headroom = 6 * smallWrite
	// databaseAhead is how far the database has its blocks past its end, while the disk has room.
	databaseAhead = 4 * headroom
	// paddedSegment is what a segment of the log must have. etcd allocates logSegment, and ends it after the write that passes that.
	paddedSegment = logSegment + 4*smallWrite
)

// A room is disk space that the embedded etcd has been given ahead of need. It is
// handed over as allocated files, since space that is merely freed goes to whoever is filling the disk.
type room struct {
	dir          string
	databaseSize func() int64
	// claimed is how far the database has its blocks.
	claimed int64
	// spares is how many empty segments there are. Their names count from 0.
	spares int
	// padded says that the segments which etcd has made itself have their padding.
	padded bool
}

func sparesIn(dir string) string { return filepath.Join(dir, "spare") }

// releaseRoom gives back what an earlier run has set aside, so that a start works on a full disk.
// That also ends a spare which a crash has left with two names.
func releaseRoom(dir string) error { return os.RemoveAll(sparesIn(dir)) }

// trimDatabase cuts off the end of the file that has no blocks. etcd reads all of it
// when it opens, for which a tmpfs allocates it, out of the little that is free.
func trimDatabase(dir string) error {
	path := datadir.ToBackendFileName(dir)
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	db, err := bolt.Open(path, 0, &bolt.Options{ReadOnly: true})
	if err != nil {
		return err
	}
	var used int64
	err = db.View(func(tx *bolt.Tx) error {
		used = tx.Size()
		return nil
	})
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	return os.Truncate(path, min(info.Size(), used+databaseAhead))
}

func (r *room) spare(number int) string { return filepath.Join(sparesIn(r.dir), strconv.Itoa(number)) }

// neededToStart is the free space without which the store in dir cannot be opened.
func neededToStart(dir string, used bool) int64 {
	if !used {
		return reserve
	}
	if _, err := os.Lstat(filepath.Join(datadir.ToWALDir(dir), nextSegments[0])); err != nil {
		return logSegment + elbowRoom
	}
	return elbowRoom
}

// setAside takes the spare segments that are lacking from the free space.
func (r *room) setAside() {
	for r.spares < wantedSpares {
		if needSpace(r.dir, paddedSegment+elbowRoom) != nil || allocateSegment(r.spare(r.spares)) != nil {
			return
		}
		r.spares++
	}
}

func allocateSegment(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(fileutil.Preallocate(file, logSegment, true), file.Close(), claim(path, paddedSegment)); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// prepare reports whether a write would find its blocks allocated.
func (r *room) prepare() bool {
	r.padded = r.padded || r.padLog() == nil
	databaseReady := r.prepareDatabase()
	r.setAside()
	logReady := r.prepareLog() && r.padded
	r.setAside() // in place of those that were just used
	return logReady && databaseReady
}

// plenty reports whether a write would leave enough for the deletes that free the disk.
func (r *room) plenty() bool { return r.spares > 0 && r.ahead() >= 2*headroom }

func (r *room) ahead() int64 { return r.claimed - r.databaseSize() }

// nextSegments are the names under which etcd allocates its next segment, in turn.
// It takes a file that is there, and never recovers from a failure.
var nextSegments = []string{"0.tmp", "1.tmp"}

// segments lists the one that is being written, and those that come next, which may not exist.
func (r *room) segments() (paths []string, err error) {
	dir := datadir.ToWALDir(r.dir)
	written, err := fileutil.ReadDir(dir, fileutil.WithExt(".wal"))
	if len(written) == 0 {
		return nil, err
	}
	for _, name := range slices.Concat(written[len(written)-1:], nextSegments) {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths, nil
}

func (r *room) padLog() error {
	segments, err := r.segments()
	for _, segment := range segments {
		if err := claim(segment, paddedSegment); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return err
}

func (r *room) fillLog() {
	segments, _ := r.segments() // They are filled only for speed.
	for _, segment := range segments {
		fill(segment)
	}
}

func (r *room) prepareLog() bool {
	for _, name := range nextSegments {
		next := filepath.Join(datadir.ToWALDir(r.dir), name)
		if _, err := os.Lstat(next); err == nil {
			continue
		}
		if r.spares == 0 {
			r.padded = false // etcd will make this one
			return false
		}
		// A rename would replace a file that etcd has made just now.
		if err := os.Link(r.spare(r.spares-1), next); err == nil {
			r.dropSpare()
		} else if !errors.Is(err, fs.ErrExist) {
			return false
		}
	}
	return true
}

func (r *room) dropSpare() {
	r.spares--
	_ = os.Remove(r.spare(r.spares)) // one that stays is never used, as setAside wants a new file
}

// prepareDatabase claims blocks past the database's end. A write reaches it up to
// a second after it was accepted, and by then another program may have filled the disk.
func (r *room) prepareDatabase() bool {
	if r.ahead() < databaseAhead-headroom {
		r.claimAhead(databaseAhead)
	}
	if r.ahead() < 2*headroom {
		r.claimAhead(2 * headroom)
	}
	if r.ahead() < headroom && r.spares > 0 {
		r.dropSpare()
		r.claimAhead(2 * headroom)
	}
	return r.ahead() >= headroom
}

func (r *room) claimAhead(bytes int64) {
	if size := r.databaseSize() + bytes; claim(datadir.ToBackendFileName(r.dir), size) == nil {
		r.claimed = size
	}
}

// claim gives a file its blocks up to size, and leaves its length as it is.
func claim(path string, size int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(fileutil.Preallocate(file, size, false), file.Close())
}
