package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/yawl-dev/yawl/test/program"
	"github.com/yawl-dev/yawl/test/sandbox"
	"github.com/yawl-dev/yawl/test/testimage"
)

// TestAggregatedAPI runs the one transcript that needs a second program, test/noteserver, as $PROGRAM.
func TestAggregatedAPI(t *testing.T) {
	t.Parallel()
	yawl, image := program.Path(t), testimage.Archive(t)
	server := filepath.Join(filepath.Dir(yawl), "noteserver")
	const built = "YAWL_TEST_NOTESERVER_BUILT" // tells the sandbox, where nothing can be built
	if os.Getenv(built) == "" {
		build := exec.Command("go", "build", "-ldflags=-s -w", "-o", server, "../noteserver")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		out, err := build.CombinedOutput()
		if err := errors.Join(err, os.Setenv(built, "true")); err != nil {
			t.Fatalf("go build: %v\n%s", err, out)
		}
	}
	if !sandbox.Enter(t) {
		return
	}
	play(t, "testdata/aggregated.txtar", commands, yawl, map[string]string{"PROGRAM": server, "IMAGE_ARCHIVE": image})
}
