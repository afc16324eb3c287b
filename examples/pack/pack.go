// Package pack makes a container image of a static program, with no Docker and no registry.
package pack

import (
	"archive/tar"
	"bytes"
	"cmp"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// Program writes an archive, as `docker save` would, of an image that holds only program and runs it.
func Program(archive, imageName, program string) error {
	tag, err := name.NewTag(imageName)
	if err != nil {
		return err
	}
	content, err := os.ReadFile(program)
	if err != nil {
		return err
	}
	var files bytes.Buffer
	writer, base := tar.NewWriter(&files), filepath.Base(program)
	headerErr := writer.WriteHeader(&tar.Header{Name: base, Mode: 0o755, Size: int64(len(content))})
	_, writeErr := writer.Write(content)
	if err := cmp.Or(headerErr, writeErr, writer.Close()); err != nil {
		return err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files.Bytes())), nil })
	if err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{Entrypoint: []string{"/" + base}},
	})
	if err != nil {
		return err
	}
	if image, err = mutate.AppendLayers(image, layer); err != nil {
		return err
	}
	return tarball.WriteToFile(archive, tag, image)
}
