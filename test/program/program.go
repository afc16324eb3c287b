// Package program gives tests the real yawl binary.
package program

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// variable names a program that is built already. It also carries the path into a sandbox, where nothing can be built.
const variable = "YAWL_TEST_PROGRAM"

// Path returns bin/yawl, brought up to date by `make build`. Call it before entering a sandbox.
func Path(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

var build = sync.OnceValues(func() (string, error) {
	if path := os.Getenv(variable); path != "" {
		return path, nil
	}
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/yawl-dev/yawl").Output()
	if err != nil {
		return "", fmt.Errorf("finding the module: %w", err)
	}
	root := strings.TrimSpace(string(module))
	if out, err := exec.Command("make", "-C", root, "build").CombinedOutput(); err != nil {
		return "", fmt.Errorf("make build: %w\n%s", err, out)
	}
	path := filepath.Join(root, "bin", "yawl")
	return path, os.Setenv(variable, path)
})
