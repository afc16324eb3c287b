package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/yawl-dev/yawl/test/program"
	"github.com/yawl-dev/yawl/test/sandbox"
)

// operatorImages carries the folder of the example's images into the sandbox, where nothing can be built.
const operatorImages = "YAWL_TEST_OPERATOR_IMAGES"

// TestOperator runs examples/operator in pods. Its transcript finds that folder in $EXAMPLE, and the images in $IMAGES.
func TestOperator(t *testing.T) {
	yawl := program.Path(t)
	example, err := filepath.Abs("../../examples/operator")
	if err != nil {
		t.Fatal(err)
	}
	images := os.Getenv(operatorImages)
	if images == "" {
		images = t.TempDir()
		if out, err := exec.Command("go", "-C", example, "run", "./cmd/images", images).CombinedOutput(); err != nil {
			t.Fatalf("building the images: %v\n%s", err, out)
		}
		t.Setenv(operatorImages, images)
	}
	if !sandbox.Enter(t) {
		return
	}
	play(t, "testdata/operator.txtar", commands, yawl, map[string]string{
		"EXAMPLE": example, "IMAGES": images, "IMAGE_ARCHIVE": filepath.Join(images, "operator.tar"),
	})
}
