// Image builds the operator and the server, and writes an image of both to
// standard output, as `docker save` would. Run it from the module's folder.
package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// tag is the name that deploy/operator.yaml asks for.
const tag = "example.com/tinydb:1"

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run() error {
	files, err := build()
	if err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{Env: []string{"PATH=/bin"}},
	})
	if err != nil {
		return err
	}
	if image, err = mutate.AppendLayers(image, static.NewLayer(files, types.DockerUncompressedLayer)); err != nil {
		return err
	}
	return tarball.Write(name.MustParseReference(tag), image, os.Stdout)
}

// build returns a tar file with both programs in /bin.
func build() ([]byte, error) {
	root, err := os.MkdirTemp("", "tinydb")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(root)
	compile := exec.Command("go", "build", "-ldflags=-s -w", "-o", filepath.Join(root, "bin")+"/", "./cmd/operator", "./cmd/tinydb")
	compile.Env, compile.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux"), os.Stderr
	if err := compile.Run(); err != nil {
		return nil, err
	}
	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	err = errors.Join(archive.AddFS(os.DirFS(root)), archive.Close())
	return files.Bytes(), err
}
