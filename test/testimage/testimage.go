// Package testimage builds the container image that the tests run, with no registry.
//
// The image holds this host's sh, grep, sed, tar and common coreutils, with the
// libraries they need, and /bin/testtool (see that command) for all that a
// shell cannot do. It knows the users root, app (1000, also in the group
// extra, 2000) and nobody. Its default command waits for SIGTERM.
package testimage

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Name is the image's name in the archive.
const Name = "yawl.test/tools:1"

// recipe is the source of this package: a change to it makes a new image.
//
//go:embed *.go testtool/*.go
var recipe embed.FS

// Archive is Build for a test.
func Archive(t testing.TB) string {
	t.Helper()
	path, err := Build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Build returns the path of the image, as `docker save` would write it. It is
// built once, and kept in the user's cache directory.
func Build() (string, error) {
	path, err := cachePath()
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	work, err := os.MkdirTemp(filepath.Dir(path), "build")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(work)
	archive := filepath.Join(work, "image.tar")
	if err := write(archive, work); err != nil {
		return "", fmt.Errorf("build the test image: %w", err)
	}
	return path, os.Rename(archive, path)
}

func cachePath() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	err = fs.WalkDir(recipe, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		source, err := recipe.ReadFile(path)
		hash.Write(source)
		return err
	})
	return filepath.Join(cache, "yawl", fmt.Sprintf("testimage-%s-%.8x.tar", runtime.GOARCH, hash.Sum(nil))), err
}

func write(archive, work string) error {
	tool, err := buildTool(work)
	if err != nil {
		return err
	}
	files, err := rootFilesystem(tool)
	if err != nil {
		return err
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: runtime.GOARCH,
		RootFS:       v1.RootFS{Type: "layers"},
		Config:       v1.Config{Env: []string{"PATH=/bin"}, Cmd: []string{"testtool", "wait"}},
	})
	if err != nil {
		return err
	}
	img, err := mutate.AppendLayers(base, static.NewLayer(files, types.DockerUncompressedLayer))
	if err != nil {
		return err
	}
	return tarball.WriteToFile(archive, name.MustParseReference(Name), img)
}

// buildTool compiles the embedded source, so that a test binary can do it from any directory.
func buildTool(work string) (string, error) {
	if err := os.CopyFS(work, recipe); err != nil {
		return "", err
	}
	dir := filepath.Join(work, "testtool")
	if err := os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module testtool\n\ngo 1.26\n"), 0o644); err != nil {
		return "", err
	}
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", "testtool")
	build.Dir = dir
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, output)
	}
	return filepath.Join(dir, "testtool"), nil
}
