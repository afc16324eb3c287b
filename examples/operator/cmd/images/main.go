// Images builds the operator and the server, and packs each as an image.
// Run from the module's folder, it writes DIR/operator.tar and DIR/tinydb.tar.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/yawl-dev/yawl/examples/pack"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "images:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 1 {
		return errors.New("usage: go run ./cmd/images DIR")
	}
	dir := args[0]
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", dir+"/", "./cmd/operator", "./cmd/tinydb")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux"), os.Stderr
	if err := build.Run(); err != nil {
		return err
	}
	// The names are those that deploy/operator.yaml asks for.
	return errors.Join(
		pack.Program(filepath.Join(dir, "operator.tar"), "example.com/tinydb-operator:1", filepath.Join(dir, "operator")),
		pack.Program(filepath.Join(dir, "tinydb.tar"), "example.com/tinydb:1", filepath.Join(dir, "tinydb")),
	)
}
