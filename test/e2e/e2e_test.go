// Package e2e runs the transcripts in testdata against the real program.
//
// A transcript is a testscript file, with the commands in commands_test.go. One
// that starts its cluster with `api` needs no root. Any other runs as root of
// a sandbox of its own. Run one with
//
//	go test ./test/e2e -run Transcripts/cluster/restart
package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/yawl-dev/yawl/test/program"
	"github.com/yawl-dev/yawl/test/sandbox"
	"github.com/yawl-dev/yawl/test/testimage"
)

var (
	needsNoRoot = regexp.MustCompile(`(?m)^api\b`)
	// A transcript with the line "# sandbox: hidden CPU cap" has one CPU, and cannot see why.
	hiddenCap = regexp.MustCompile(`(?m)^# sandbox: hidden CPU cap$`)
)

func TestTranscripts(t *testing.T) {
	yawl := program.Path(t)
	files, err := filepath.Glob("testdata/*/*.txtar")
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(strings.TrimPrefix(file, "testdata/"), ".txtar"), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			image := ""
			if !needsNoRoot.Match(text) {
				image = testimage.Archive(t)
				var options []sandbox.Option
				if hiddenCap.Match(text) {
					options = append(options, sandbox.HiddenCPUCap(1))
				}
				if !sandbox.Enter(t, options...) {
					return
				}
			}
			testscript.RunT(serial{t}, testscript.Params{
				Files: []string{file},
				Cmds:  commands,
				Setup: func(env *testscript.Env) error { return setUp(env, yawl, image) },
			})
		})
	}
}

// setUp puts yawl and kubectl on the PATH, and names the cluster and the test image.
func setUp(env *testscript.Env, yawl, image string) error {
	bin := filepath.Join(env.WorkDir, ".bin")
	if err := os.Mkdir(bin, 0o755); err != nil {
		return err
	}
	if err := os.Symlink(yawl, filepath.Join(bin, "yawl")); err != nil {
		return err
	}
	data := filepath.Join(env.WorkDir, "data")
	env.Setenv("PATH", strings.Join([]string{bin, filepath.Dir(yawl), env.Getenv("PATH")}, string(os.PathListSeparator)))
	env.Setenv("HOME", filepath.Join(env.WorkDir, ".home"))
	env.Setenv("YAWL_DATA_DIR", data)
	env.Setenv("KUBECONFIG", filepath.Join(data, "kubeconfig"))
	env.Setenv("IMAGE", testimage.Name)
	env.Setenv("IMAGE_ARCHIVE", image)
	env.Defer(func() { cleanUp(env.T(), yawl, data) })
	return os.WriteFile(filepath.Join(bin, "kubectl"), []byte("#!/bin/sh\nexec yawl kubectl \"$@\"\n"), 0o755)
}

// serial runs testscript's one subtest in the test itself, which is parallel already.
type serial struct{ *testing.T }

func (s serial) Parallel()                            {}
func (s serial) Verbose() bool                        { return testing.Verbose() }
func (s serial) Run(_ string, run func(testscript.T)) { run(s) }
