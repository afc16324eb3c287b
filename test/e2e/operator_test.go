package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/yawl-dev/yawl/test/program"
	"github.com/yawl-dev/yawl/test/sandbox"
)

// operatorImage carries the path of the example's image into the sandbox, where nothing can be built.
const operatorImage = "YAWL_TEST_OPERATOR_IMAGE"

// TestOperator runs examples/operator in pods. Its transcript finds that folder in $EXAMPLE.
func TestOperator(t *testing.T) {
	yawl := program.Path(t)
	example, err := filepath.Abs("../../examples/operator")
	if err != nil {
		t.Fatal(err)
	}
	if os.Getenv(operatorImage) == "" {
		t.Setenv(operatorImage, buildImage(t, example))
	}
	if !sandbox.Enter(t) {
		return
	}
	testscript.RunT(serial{t}, testscript.Params{
		Files: []string{"testdata/operator.txtar"},
		Cmds:  commands,
		Setup: func(env *testscript.Env) error {
			env.Setenv("EXAMPLE", example)
			return setUp(env, yawl, os.Getenv(operatorImage))
		},
	})
}

func buildImage(t *testing.T, example string) string {
	archive, err := os.Create(filepath.Join(t.TempDir(), "image.tar"))
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	var problems strings.Builder
	build := exec.Command("go", "run", "./cmd/image")
	build.Dir, build.Stdout, build.Stderr = example, archive, &problems
	if err := build.Run(); err != nil {
		t.Fatalf("building the operator's image: %v\n%s", err, &problems)
	}
	return archive.Name()
}
