// Package program gives tests real programs, which the Makefile builds.
// Call its functions before entering a sandbox, where nothing can be built.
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

// Path returns bin/yawl, brought up to date, or the program in $YAWL_TEST_PROGRAM.
func Path(t testing.TB) string { return must(t, yawl) }

// Etcd returns bin/etcd, built from the module that yawl embeds, or the program in $YAWL_TEST_ETCD.
func Etcd(t testing.TB) string { return must(t, etcd) }

var (
	yawl = sync.OnceValues(func() (string, error) { return build("YAWL_TEST_PROGRAM", "build", "yawl") })
	etcd = sync.OnceValues(func() (string, error) { return build("YAWL_TEST_ETCD", "etcd", "etcd") })
)

func must(t testing.TB, program func() (string, error)) string {
	t.Helper()
	path, err := program()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// build leaves the path in variable, which carries it into a sandbox.
func build(variable, target, name string) (string, error) {
	if path := os.Getenv(variable); path != "" {
		return path, nil
	}
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/yawl-dev/yawl").Output()
	if err != nil {
		return "", fmt.Errorf("finding the module: %w", err)
	}
	root := strings.TrimSpace(string(module))
	if out, err := exec.Command("make", "-C", root, target).CombinedOutput(); err != nil {
		return "", fmt.Errorf("make %s: %w\n%s", target, err, out)
	}
	path := filepath.Join(root, "bin", name)
	return path, os.Setenv(variable, path)
}
