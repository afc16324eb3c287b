//go:build linux

package image_test

import (
	"archive/tar"
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/sys/unix"

	"github.com/yawl-dev/yawl/internal/node/image"
	"github.com/yawl-dev/yawl/test/sandbox"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
}

func newStore(t *testing.T) (*image.Store, string) {
	if os.Geteuid() != 0 {
		sandbox.Skip(t, "unpacking layers needs root")
	}
	t.Setenv("HOME", t.TempDir()) // no Docker configuration
	t.Setenv("DOCKER_CONFIG", "")
	dir := filepath.Join(t.TempDir(), "images")
	return must(image.Open(dir)), dir
}

// tarOf makes entries of "dir/", "link->target", "hardlink=>target" and "file=content".
func tarOf(entries ...string) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, entry := range entries {
		header, content := tar.Header{Name: entry, Mode: 0o755, Typeflag: tar.TypeDir}, ""
		if name, target, ok := strings.Cut(entry, "->"); ok {
			header = tar.Header{Name: name, Linkname: target, Typeflag: tar.TypeSymlink}
		} else if name, target, ok := strings.Cut(entry, "=>"); ok {
			header = tar.Header{Name: name, Linkname: target, Typeflag: tar.TypeLink}
		} else if !strings.HasSuffix(entry, "/") {
			header = tar.Header{Mode: 0o644}
			header.Name, content, _ = strings.Cut(entry, "=")
			header.Size = int64(len(content))
		}
		must(0, w.WriteHeader(&header))
		must(io.WriteString(w, content))
	}
	must(0, w.Close())
	return out.Bytes()
}

func imageOf(layers ...[]byte) v1.Image {
	img := must(mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Config: v1.Config{Cmd: []string{"app"}}}))
	for _, layer := range layers {
		open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(layer)), nil }
		img = must(mutate.AppendLayers(img, must(tarball.LayerFromOpener(open))))
	}
	return img
}

// multiPlatform has ours behind an image for another machine.
func multiPlatform(ours v1.Image) v1.ImageIndex {
	index := mutate.AppendManifests(empty.Index, mutate.IndexAddendum{
		Add: imageOf(tarOf("arch=other")), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "mips"}},
	})
	if ours == nil {
		return index
	}
	return mutate.AppendManifests(index, mutate.IndexAddendum{
		Add: ours, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: runtime.GOARCH}},
	})
}

func dockerSave(tag string, img v1.Image) []byte {
	var out bytes.Buffer
	must(0, tarball.Write(must(name.ParseReference(tag)), img, &out))
	return out.Bytes()
}

func load(t *testing.T, store *image.Store, archive []byte) *image.Image {
	t.Helper()
	images, err := store.Import(t.Context(), bytes.NewReader(archive), image.ImportOptions{})
	check(t, err)
	return images[0]
}

// filesOf lists what a container would see, as "file=content". It mounts, and so needs a sandbox.
func filesOf(t *testing.T, layers []string) string {
	t.Helper()
	root := t.TempDir()
	check(t, unix.Mount("overlay", root, "overlay", 0, "lowerdir="+strings.Join(append(layers, t.TempDir()), ":")))
	defer func() { check(t, unix.Unmount(root, 0)) }()
	var files []string
	check(t, fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path+"="+string(must(os.ReadFile(filepath.Join(root, path)))))
		}
		return err
	}))
	return strings.Join(files, " ")
}

func wantStored(t *testing.T, dir string, layers int) {
	t.Helper()
	if got := must(os.ReadDir(filepath.Join(dir, "layers"))); len(got) != layers {
		t.Errorf("the store has %d layers, want %d", len(got), layers)
	}
	if left := must(os.ReadDir(filepath.Join(dir, "tmp"))); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
