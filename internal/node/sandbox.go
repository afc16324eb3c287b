//go:build linux

package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yawl-dev/yawl/internal/network/resolv"
	"github.com/yawl-dev/yawl/internal/node/environment"
	"github.com/yawl-dev/yawl/internal/node/lifecycle"
	"github.com/yawl-dev/yawl/internal/node/runtime"
)

// prepare sets up a pod's volumes and its namespaces side by side, or adopts those that it has.
func (w *worker) prepare(ctx context.Context, pod *corev1.Pod) {
	news := w.news.Load()
	w.agent.objects.Subscribe(w.uid, func() {
		w.retry(func(_ lifecycle.Spec, reason string) bool { return reason != lifecycle.CreateContainerError })
	})
	var mounting sync.WaitGroup
	var mountErr error
	mounting.Go(func() { mountErr = w.agent.volumes.Setup(ctx, pod) })
	ip, err := w.createSandbox(ctx, pod)
	w.placeLogs(pod)
	mounting.Wait()

	if ctx.Err() == nil && mountErr != nil {
		w.agent.events.Event(pod, corev1.EventTypeWarning, "FailedMount", mountErr.Error())
	}
	if ctx.Err() == nil && err != nil {
		w.agent.events.Event(pod, corev1.EventTypeWarning, "FailedCreatePodSandBox", "Failed to create pod sandbox: "+err.Error())
	}
	w.update(func() {
		if err := errors.Join(mountErr, err); err != nil {
			w.state.SandboxFailed(err, time.Now())
			if w.news.Load() != news || ctx.Err() != nil {
				w.state.Retry(func(spec lifecycle.Spec, _ string) bool { return spec.Container == nil })
			}
			return
		}
		w.state.Prepared(ip, lifecycle.SizeOf(pod))
		w.react(pod, w.state.Pod)
	})
}

func (w *worker) createSandbox(ctx context.Context, pod *corev1.Pod) (ip string, err error) {
	if err := runtime.CheckIDs(pod); err != nil {
		return "", err
	}
	var handler string
	if name := pod.Spec.RuntimeClassName; name != nil && *name != "" {
		class, err := w.agent.env.Client.NodeV1().RuntimeClasses().Get(ctx, *name, metav1.GetOptions{})
		if err != nil {
			return "", err
		}
		if err := w.agent.runtime.CheckHandler(class.Handler); err != nil {
			return "", err
		}
		handler = class.Handler
	}
	sandbox := runtime.Sandbox{Pod: pod}
	if sandbox.Hostname, err = hostname(pod); err != nil {
		return "", err
	}
	// Those that have a turn may be waiting for the node's network, which must not hold up a pod that needs nothing of it.
	if !pod.Spec.HostNetwork && !w.agent.runtime.HasSandbox(w.uid) {
		done, err := w.agent.turns.await(ctx)
		if err != nil {
			return "", err
		}
		defer done()
	}
	ownNetNS, err := w.agent.runtime.CreateUsers(pod)
	if err != nil {
		return "", err
	}
	var hostsOfNode []byte
	if pod.Spec.HostNetwork {
		hostsOfNode, _ = os.ReadFile("/etc/hosts") // A host may have none.
	} else {
		attachment, err := w.agent.Network.AttachIn(ctx, pod, ownNetNS)
		if err != nil {
			return "", err
		}
		sandbox.NetNS, ip = attachment.NetNS, attachment.IP.String()
	}
	w.mu.Lock()
	w.netns, w.handler = sandbox.NetNS, handler
	w.mu.Unlock()
	if w.agent.runtime.HasSandbox(w.uid) {
		return ip, nil
	}
	resolver, err := resolv.Host()
	if err != nil {
		return "", err
	}
	sandbox.ResolvConf = resolv.ForPod(pod, w.agent.ClusterDNS, resolver).Bytes()
	sandbox.Hosts = environment.Hosts(pod, ip, hostsOfNode)
	if err := w.cgroup.Create(w.agent.cgroups.PodLimits(pod)); err != nil {
		return "", fmt.Errorf("create the pod's cgroup: %w", err)
	}
	return ip, w.agent.runtime.CreateSandbox(sandbox)
}

func hostname(pod *corev1.Pod) (string, error) {
	if pod.Spec.HostNetwork {
		return os.Hostname()
	}
	return environment.Hostname(pod)
}

// react passes on what has changed between two versions of the pod, and is no matter for a plan.
func (w *worker) react(old, pod *corev1.Pod) {
	if old == pod {
		return
	}
	for spec := range lifecycle.Specs(pod) {
		was, existed := lifecycle.SpecOf(old, spec.Name)
		imageChanged := existed && was.Image != spec.Image
		if giveUp := w.attempts[spec.Name]; giveUp != nil && imageChanged {
			giveUp()
		}
	}
	// Volumes show the pod's labels, annotations and resources.
	same := maps.Equal(old.Labels, pod.Labels) && maps.Equal(old.Annotations, pod.Annotations) && sameResources(old, pod)
	if !same && w.state.Sandbox.Prepared && w.state.Ending == nil {
		w.tasks.Go(func() {
			if err := w.refreshVolumes(w.agent.life); err != nil && w.agent.life.Err() == nil {
				w.agent.events.Event(pod, corev1.EventTypeWarning, "FailedMount", err.Error())
			}
		})
	}
}

// refreshVolumes shows the volumes the newest pod, unless they are being removed.
func (w *worker) refreshVolumes(ctx context.Context) error {
	w.mounting.Lock()
	defer w.mounting.Unlock()
	w.mu.Lock()
	pod, ending := w.state.Pod, w.state.Ending != nil
	w.mu.Unlock()
	if ending {
		return nil
	}
	return w.agent.volumes.Setup(ctx, pod)
}

func (w *worker) release() {
	w.discarding.Wait()
	w.mounting.Lock()
	err := w.agent.releasePod(w.uid)
	w.mounting.Unlock()
	if err != nil && w.agent.life.Err() == nil {
		w.log.Warn("cannot take down a pod", "error", err)
		w.agent.events.Event(w.pod(), corev1.EventTypeWarning, "FailedKillPod", "error killing pod: "+strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	w.update(func() {
		if err != nil {
			w.state.SandboxFailed(err, time.Now())
		} else {
			w.state.Released()
		}
	})
}
