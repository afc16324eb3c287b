//go:build linux

package node

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/distribution/reference"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"github.com/yawl-dev/yawl/internal/node/lifecycle"
	"github.com/yawl-dev/yawl/internal/node/runtime"
	"github.com/yawl-dev/yawl/internal/node/supervisor"
)

// A launch is one attempt to start a container.
type launch struct {
	agent  *agent
	worker *worker
	// pod has the addresses in its status, for the downward API.
	pod       *corev1.Pod
	spec      lifecycle.Spec
	attempt   int32
	container runtime.Container
}

// An obstacle is a failure, with the reason that the container's status gives for waiting.
type obstacle struct {
	reason string
	error
}

// newLaunch takes what a launch needs of the state, whose lock the caller holds.
func (w *worker) newLaunch(spec lifecycle.Spec) *launch {
	pod := *w.state.Pod
	pod.Status = w.status()
	id := make([]byte, 32)
	_, _ = rand.Read(id) // It never fails.
	l := &launch{agent: w.agent, worker: w, pod: &pod, spec: spec, attempt: w.state.Containers[spec.Name].NextAttempt()}
	l.container = runtime.Container{
		ID: hex.EncodeToString(id), Pod: &pod, Spec: spec.Container, Handler: w.handler, NetNS: w.netns,
		Stages: filepath.Join(w.agent.kubeletDir, "userns"),
		Log:    w.dir.log(spec.Name, l.attempt), Unified: w.agent.cgroups.Unified(), OOMScore: w.agent.oomScore(&pod, spec),
	}
	l.container.Scratch = w.dir.scratch(l.container.ID)
	if w.agent.cgroups.Enforced() {
		group := w.cgroup.Child(l.container.ID)
		l.container.Cgroup = group.Path()
		if !l.container.Unified {
			l.container.ShowCgroup = group.Show
		}
	}
	if target := w.state.Containers[spec.Target]; target != nil && target.Current.Running() {
		l.container.Target = target.Current.ID
	}
	return l
}

func (l *launch) event(kind, reason, message string) {
	l.agent.events.Event(containerRef(l.pod, l.spec), kind, reason, message)
}

func (l *launch) run(ctx context.Context) {
	name, news := l.spec.Name, l.worker.news.Load()
	run, err := l.create(ctx)
	if err == nil {
		err = l.commit(ctx, run)
	}
	var status supervisor.Status
	if err == nil {
		l.event(corev1.EventTypeNormal, "Created", "Created container: "+name)
		status, err = l.start()
		if l.agent.life.Err() != nil {
			return
		}
	}
	if err == nil {
		if status.StartError == "" {
			l.event(corev1.EventTypeNormal, "Started", "Started container "+name)
			l.agent.counters.ContainerStarted()
		} else {
			l.event(corev1.EventTypeWarning, "Failed", "Error: "+status.StartError)
		}
		l.worker.update(func() {
			l.worker.state.Launched(name, status.StartedAt)
			if status.StartError != "" {
				l.worker.ended(l.spec, run, l.worker.exitOf(l.spec, run, status))
			} else {
				l.worker.watch(l.spec, run)
			}
		})
		l.worker.linkLog(l.pod, name, run)
		l.pruneLogs()
		return
	}

	l.worker.clearAway(l.container.ID)
	if ctx.Err() != nil {
		l.worker.update(func() { l.worker.state.StartAbandoned(name) })
		return
	}
	failure := obstacle{lifecycle.CreateContainerError, err}
	if errors.As(err, new(runtime.ConfigError)) {
		failure.reason = lifecycle.CreateContainerConfigError
	}
	errors.As(err, &failure)
	if strings.HasPrefix(failure.reason, "CreateContainer") {
		l.event(corev1.EventTypeWarning, "Failed", "Error: "+err.Error())
	} else {
		l.event(corev1.EventTypeWarning, "Failed", "Error: "+failure.reason)
	}
	l.worker.update(func() {
		l.worker.state.StartFailed(name, failure.reason, err.Error(), time.Now())
		if l.worker.news.Load() != news {
			l.worker.state.Retry(func(spec lifecycle.Spec, _ string) bool { return spec.Container != nil && spec.Name == name })
		}
	})
}

// start may leave the container running, so only the agent's own end may interrupt it.
func (l *launch) start() (supervisor.Status, error) {
	defer l.agent.turns.take()()
	return l.agent.runtime.Start(l.agent.life, &l.container)
}

// create makes all that the runtime needs.
func (l *launch) create(ctx context.Context) (*lifecycle.Run, error) {
	c := &l.container
	img, err := l.image(ctx, l.spec.Image, l.spec.ImagePullPolicy)
	if err != nil {
		return nil, err
	}
	if err := l.configure(ctx); err != nil {
		return nil, obstacle{lifecycle.CreateContainerConfigError, err}
	}
	if l.spec.Target != "" && c.Target == "" {
		return nil, fmt.Errorf("unable to find target container %s: it is not running", l.spec.Target)
	}
	stopSignal, err := parseSignal(img.Config.StopSignal)
	if hooks := l.spec.Lifecycle; hooks != nil && hooks.StopSignal != nil {
		stopSignal, err = parseSignal(string(*hooks.StopSignal))
	}
	if err != nil {
		return nil, err
	}
	c.Image, c.Resources = img.Config, l.agent.cgroups.Resources(l.worker.limits(l.pod, l.spec))
	if err := l.hold(ctx, img); err != nil {
		return nil, err
	}
	user, err := l.agent.runtime.Create(ctx, c)
	if err != nil {
		return nil, err
	}
	if err := l.worker.cgroup.Child(c.ID).Follow(l.agent.runtime.Root(c.ID)); err != nil {
		return nil, err
	}
	return &lifecycle.Run{
		ID: c.ID, Attempt: l.attempt, Image: l.spec.Image, ImageName: fullName(l.spec.Image), ImageID: img.Ref(l.spec.Image),
		Resources: l.spec.Resources, User: user, StopSignal: int(stopSignal),
	}, nil
}

// commit puts a run on record, so that whichever agent comes next knows of it.
func (l *launch) commit(ctx context.Context, run *lifecycle.Run) error {
	l.worker.mu.Lock()
	defer l.worker.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	l.worker.state.Containers[l.spec.Name].Next = run
	return l.worker.record.save(l.worker.state)
}

// pruneLogs keeps those of this run and the one before.
func (l *launch) pruneLogs() {
	if l.attempt < 2 {
		return
	}
	old := l.worker.dir.log(l.spec.Name, l.attempt-2)
	entries, _ := os.ReadDir(filepath.Dir(old))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), filepath.Base(old)) {
			_ = os.Remove(filepath.Join(filepath.Dir(old), entry.Name())) // What stays goes with the pod.
		}
	}
	l.agent.paths.logs().Unlink(l.pod.Name)
}

// fullName spells out the registry and the tag, as a status does.
func fullName(image string) string {
	named, err := reference.ParseDockerRef(image)
	if err != nil {
		return image
	}
	return named.String()
}

// The real-time signals, as C libraries number them.
const sigRTMin, sigRTMax = 34, 64

// parseSignal reads a signal as images and pods write it: 3, QUIT, SIGQUIT or SIGRTMIN+3. None means SIGTERM.
func parseSignal(text string) (syscall.Signal, error) {
	name := strings.TrimPrefix(strings.ToUpper(text), "SIG")
	if name == "" {
		return syscall.SIGTERM, nil
	}
	if signal := unix.SignalNum("SIG" + name); signal != 0 {
		return signal, nil
	}
	base := 0
	if offset, ok := strings.CutPrefix(name, "RTMIN"); ok {
		base, name = sigRTMin, offset
	} else if offset, ok := strings.CutPrefix(name, "RTMAX"); ok {
		base, name = sigRTMax, offset
	}
	n, err := strconv.Atoi(name)
	malformed := err != nil && name != "" // RTMIN and RTMAX need no offset
	n += base
	if malformed || n < 1 || n > sigRTMax {
		return 0, fmt.Errorf("the stop signal %q is not a signal", text)
	}
	return syscall.Signal(n), nil
}
