//go:build linux

// Package runtime runs a pod's containers with crun or runc: it turns a
// container into an OCI bundle, and hands that to the supervisor.
//
// A container costs one run of the runtime. Signals go by pidfd, and what
// `runc delete` would remove is removed directly. A pod has no pause container:
// its namespaces are kept by bind mounts.
//
// Bundles hold secrets, in the environment, so they are on a tmpfs. That also
// makes a reboot forget exactly what it ends.
package runtime

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	goruntime "runtime"
	"strings"
	"sync"
	"syscall"

	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/yawl-dev/yawl/internal/node/supervisor"
	"github.com/yawl-dev/yawl/internal/node/volume"
)

// A Runtime is the containers of one node.
type Runtime struct {
	*supervisor.Client

	dir      string
	host     host
	profile  *defaultProfile
	programs map[string]func() (program, error)
	// launches keeps a burst of pods from filling memory with runtimes that wait for a CPU.
	launches chan struct{}
	initing  sync.Mutex
	// numbering guards what the user namespaces of pods share.
	numbering sync.Mutex
}

// Open takes charge of the containers in dir, a folder of its own that need not exist.
// seccompDir has the profiles of type Localhost, and log takes the supervisor's own messages.
func Open(dir, seccompDir, log string) (*Runtime, error) {
	preferred, err := Find()
	if err != nil {
		return nil, err
	}
	if err := mountTmpfs(dir, "mode=700"); err != nil {
		return nil, err
	}
	r := Existing(dir, log)
	r.launches = make(chan struct{}, max(16, 2*goruntime.NumCPU()))
	r.programs = map[string]func() (program, error){}
	for _, name := range Handlers {
		r.programs[name] = sync.OnceValues(func() (program, error) { return inspect(name) })
	}
	r.programs[""] = sync.OnceValues(func() (program, error) { return r.defaultProgram(preferred) })
	if r.host, err = inspectHost(seccompDir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(r.bundle(""), 0o700); err != nil {
		return nil, err
	}
	return r, r.Ensure()
}

// Existing returns a Runtime that can watch, stop and remove the containers in dir, but not start any.
func Existing(dir, log string) *Runtime {
	r := &Runtime{dir: dir, profile: newDefaultProfile(dir)}
	r.Client = supervisor.NewClient(r.bundle(""), log)
	return r
}

// mountTmpfs mounts one at dir, unless something is mounted there.
func mountTmpfs(dir, options string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	var self, parent unix.Stat_t
	if err := errors.Join(unix.Stat(dir, &self), unix.Stat(filepath.Dir(dir), &parent)); err != nil {
		return err
	}
	if mounted := self.Dev != parent.Dev; mounted {
		return nil
	}
	if err := unix.Mount("yawl", dir, "tmpfs", unix.MS_NOSUID, options); err != nil {
		return fmt.Errorf("mount a tmpfs at %s: %w", dir, err)
	}
	// If the data directory is a bind mount, what is mounted in here would appear at its source too, and stay there.
	return os.NewSyscallError("mount", unix.Mount("", dir, "", unix.MS_PRIVATE, ""))
}

// Version names the default runtime, as a Node's containerRuntimeVersion does.
func (r *Runtime) Version() (string, error) {
	p, err := r.programs[""]()
	return p.name + "://" + p.version, err
}

// CheckHandler tells why containers cannot be run with a RuntimeClass's handler.
func (r *Runtime) CheckHandler(handler string) error {
	_, err := r.program(handler)
	return err
}

func (r *Runtime) program(handler string) (program, error) {
	find, ok := r.programs[handler]
	if !ok {
		return program{}, fmt.Errorf("no runtime for %q is configured: yawl has the handlers %s", handler, strings.Join(Handlers, " and "))
	}
	return find()
}

func (r *Runtime) bundle(id string) string { return filepath.Join(r.dir, "bundles", id) }

func (r *Runtime) command(p program) []string {
	return []string{p.path, "--root", filepath.Join(r.dir, p.name)}
}

// Start runs a container that Create has made. If the runtime refuses it, the status says so.
func (r *Runtime) Start(ctx context.Context, c *Container) (supervisor.Status, error) {
	p, err := r.program(c.Handler)
	if err != nil {
		return supervisor.Status{}, err
	}
	r.launches <- struct{}{}
	defer func() { <-r.launches }()
	task := supervisor.Task{ID: c.ID, Runtime: r.command(p), Log: c.Log, Stdin: c.Spec.Stdin, StdinOnce: c.Spec.StdinOnce, TTY: c.Spec.TTY}
	if p.isRunc && len(c.CDI) == 0 { // A device may have hooks, which only runc itself would run.
		task.Gate = filepath.Join(r.dir, p.name, c.ID, "exec.fifo")
	}
	status, err := r.Client.Start(ctx, task)
	if err == nil && c.Cgroup != "" { // After an error the runtime may still be at work.
		r.HandedOver(c.ID)
	}
	return status, err
}

func (r *Runtime) writeSpec(id string, spec *specs.Spec) error {
	data, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(r.bundle(id), "config.json"), data, 0o600)
}

// Containers lists the IDs of all containers that have not been removed.
func (r *Runtime) Containers() []string {
	entries, _ := os.ReadDir(r.bundle("")) // with no folder there are none
	var ids []string
	for _, entry := range entries {
		if entry.IsDir() && !strings.HasSuffix(entry.Name(), initSuffix) {
			ids = append(ids, entry.Name())
		}
	}
	return ids
}

// Remove ends a container if need be, and removes its bundle. Its cgroup and its scratch folder are the caller's.
func (r *Runtime) Remove(ctx context.Context, id string) error {
	if _, err := os.Stat(r.bundle(id)); os.IsNotExist(err) {
		return nil
	}
	err := r.Signal(ctx, id, syscall.SIGKILL)
	if err == nil {
		_, err = r.Wait(ctx, id)
	}
	if err != nil && !errors.Is(err, supervisor.ErrUnknown) {
		return err
	}
	for _, name := range Handlers {
		if err := os.RemoveAll(filepath.Join(r.dir, name, id)); err != nil {
			return err
		}
	}
	if err := r.removeStage(id); err != nil {
		return err
	}
	if err := volume.RemoveAll(r.bundle(id)); err != nil {
		return err
	}
	return r.Forget(ctx, id)
}

// Close ends the supervisor and removes the AppArmor profile and the tmpfs. The containers must have ended.
func (r *Runtime) Close(ctx context.Context) error {
	if err := r.Quit(ctx); err != nil {
		return err
	}
	return errors.Join(r.profile.unload(), volume.RemoveAll(r.dir))
}
