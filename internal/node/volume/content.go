//go:build linux

package volume

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"
)

// dataLink leads to the current generation of a volume's files. Each visible
// name leads through it, so one rename changes them all. Programs that reload
// their configuration watch for this very name.
const dataLink = "..data"

// content is what a projected volume should hold.
type content struct {
	files       map[string]file
	defaultMode fs.FileMode
	group       *int64 // the pod's fsGroup
	mountPoints []string
}

type file struct {
	data []byte
	mode fs.FileMode
	user int
}

type fingerprint [sha256.Size]byte

func (c *content) add(name string, data []byte, mode *int32) {
	f := file{data: data, mode: c.defaultMode}
	if mode != nil {
		f.mode = fs.FileMode(*mode)
	}
	c.files[path.Clean(name)] = f
}

func (c *content) fingerprint() fingerprint {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q", c.mountPoints)
	for _, name := range slices.Sorted(maps.Keys(c.files)) {
		f := c.files[name]
		fmt.Fprintf(hash, "%q %d %d %d ", name, f.mode, f.user, len(f.data))
		hash.Write(f.data)
	}
	return fingerprint(hash.Sum(nil))
}

// publish makes dir show the content. A reader sees all of the old or all of the new.
func (c *content) publish(dir string) error {
	for name := range c.files {
		if !filepath.IsLocal(name) || strings.HasPrefix(name, "..") || name == "." {
			return fmt.Errorf("invalid path %q: it must be relative, stay in the volume, and not start with '..'", name)
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := c.own(root, ".", fs.ModeDir|fs.ModePerm, 0); err != nil {
		return err
	}
	// After a restart of the node the files are mostly right, and their readers should see no change.
	generation, err := root.Readlink(dataLink)
	if err != nil || !c.matches(root, generation) {
		generation = time.Now().UTC().Format("..2006_01_02_15_04_05.000000000")
		if err := c.writeGeneration(root, generation); err != nil {
			return errors.Join(err, root.RemoveAll(generation))
		}
	}
	if err := c.link(root, generation); err != nil {
		return err
	}
	for _, point := range c.mountPoints {
		_ = root.MkdirAll(point, 0o755) // a file may be there, to have another mounted on it
	}
	return nil
}

func (c *content) matches(root *os.Root, generation string) bool {
	found := 0
	err := fs.WalkDir(root.FS(), generation, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		want, ok := c.files[strings.TrimPrefix(name, generation+"/")]
		if data, err := root.ReadFile(name); err != nil || !ok || !slices.Equal(data, want.data) {
			return errors.New("it differs")
		}
		found++
		return nil
	})
	return err == nil && found == len(c.files)
}

func (c *content) writeGeneration(root *os.Root, generation string) error {
	made := map[string]bool{".": true}
	var mkdir func(dir string) error
	mkdir = func(dir string) error {
		if made[dir] {
			return nil
		}
		made[dir] = true
		return errors.Join(mkdir(path.Dir(dir)), root.Mkdir(dir, 0o700), c.own(root, dir, fs.ModeDir|0o755, 0))
	}
	if err := mkdir(generation); err != nil {
		return err
	}
	for name, f := range c.files {
		name = path.Join(generation, name)
		if err := mkdir(path.Dir(name)); err != nil {
			return err
		}
		if err := root.WriteFile(name, f.data, 0o600); err != nil {
			return err
		}
		if err := c.own(root, name, f.mode.Perm(), f.user); err != nil {
			return err
		}
	}
	const next = dataLink + "_tmp"
	_ = root.Remove(next) // left by a crash
	if err := root.Symlink(generation, next); err != nil {
		return err
	}
	return root.Rename(next, dataLink)
}

func (c *content) own(root *os.Root, name string, mode fs.FileMode, user int) error {
	if c.group != nil {
		mode = sharedMode(mode, readable)
	}
	if err := root.Lchown(name, user, int(ptr.Deref(c.group, 0))); err != nil {
		return err
	}
	return root.Chmod(name, mode)
}

// link adds and removes the visible names, and drops the other generations.
func (c *content) link(root *os.Root, generation string) error {
	visible := map[string]bool{dataLink: true, generation: true}
	for name := range c.files {
		first, _, _ := strings.Cut(name, "/")
		visible[first] = true
		if err := root.Symlink(path.Join(dataLink, first), first); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	entries, err := fs.ReadDir(root.FS(), ".")
	for _, entry := range entries {
		isMountPoint := entry.IsDir() && !strings.HasPrefix(entry.Name(), "..")
		if !visible[entry.Name()] && !isMountPoint {
			err = errors.Join(err, root.RemoveAll(entry.Name()))
		}
	}
	return err
}
