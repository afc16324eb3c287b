//go:build linux

package runtime

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/yawl-dev/yawl/internal/node/supervisor"
)

// Exec runs a command in a container, with the user, environment and confinement of
// its first process. A command that cannot be started is an error, and one that fails is not.
func (r *Runtime) Exec(ctx context.Context, id string, argv []string, streams supervisor.Streams, tty bool) (exitCode int, err error) {
	data, err := os.ReadFile(filepath.Join(r.bundle(id), "config.json"))
	if os.IsNotExist(err) {
		return 0, errors.New("container is not running")
	} else if err != nil {
		return 0, err
	}
	var spec struct{ Process specs.Process }
	if err := json.Unmarshal(data, &spec); err != nil {
		return 0, err
	}
	process := spec.Process
	process.Args, process.Terminal = argv, tty
	if tty && !slices.ContainsFunc(process.Env, func(v string) bool { return strings.HasPrefix(v, "TERM=") }) {
		process.Env = append(process.Env, "TERM=xterm")
	}
	if data, err = json.Marshal(process); err != nil {
		return 0, err
	}

	dir, err := os.MkdirTemp(r.bundle(id), "exec")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	command := supervisor.Command{Process: filepath.Join(dir, "process.json"), TTY: tty, Dir: dir}
	if err := os.WriteFile(command.Process, data, 0o600); err != nil {
		return 0, err
	}
	return r.Client.Exec(ctx, id, command, streams)
}
