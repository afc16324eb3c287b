//go:build linux

// Package node is the node agent, which does what a kubelet and its container runtime do.
//
// The pod manager accepts the pods that are bound to the node, and gives each a
// worker. A worker asks package lifecycle what to do, does it with the other
// packages below this one, and publishes the pod's status.
//
// The agent may be killed at any moment. Containers belong to the supervisor,
// and all that the next agent needs to adopt them is on disk before they start.
package node

import (
	"context"
	"crypto/tls"
	"errors"
	"net/netip"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"

	"github.com/yawl-dev/yawl/internal/base/component"
	"github.com/yawl-dev/yawl/internal/base/kube"
	"github.com/yawl-dev/yawl/internal/network"
	"github.com/yawl-dev/yawl/internal/node/csi"
	"github.com/yawl-dev/yawl/internal/node/device"
	"github.com/yawl-dev/yawl/internal/node/presence"
	"github.com/yawl-dev/yawl/internal/node/stream"
	"github.com/yawl-dev/yawl/internal/node/volume"
)

// Port is where a node serves logs, exec and metrics.
const Port = 10250

// Config describes a node.
type Config struct {
	Name string
	// IP is the node's address. If it is not valid, the address follows the host's default route.
	IP netip.Addr
	// ExternalCloud says that a cloud controller initializes the Node.
	ExternalCloud bool
	// Version is reported as the kubelet's.
	Version string

	ClusterDNS netip.Addr
	Network    Network

	// Serving gives the certificate of the node's endpoint, and ClientCA is the PEM of who signs its clients'.
	Serving  func() (*tls.Certificate, error)
	ClientCA []byte
}

// A Network gives pods their network namespaces. AttachIn and Detach may be repeated.
type Network interface {
	AttachIn(ctx context.Context, pod *corev1.Pod, netNS string) (network.Attachment, error)
	Detach(uid types.UID) error
	Attached() []types.UID
}

// An agent is what the workers of one node share.
type agent struct {
	Config
	*Machine
	env    *kube.Env
	events record.EventRecorder

	holds    holds
	pulls    pulls
	turns    *turns
	objects  *volume.Objects
	volumes  *volume.Manager
	presence *presence.Presence
	services kube.Cache[*corev1.Service]
	pods     *podManager
	counters *stream.Counters
	drivers  *csi.Manager
	devices  *device.Manager

	capacity, allocatable corev1.ResourceList
	// life ends when the agent is to stop, and work is all that must have ended by the time it has.
	life context.Context
	work sync.WaitGroup
}

// New returns the node agent. It is ready when its Node is Ready and it has seen its pods.
// Containers go on running when it stops: Teardown ends them.
func New(env *kube.Env, machine *Machine, config Config) component.Runner {
	return &agent{
		Config: config, Machine: machine, env: env, turns: newTurns(),
		// Tools know events about pods by this source.
		events:   env.Recorder(corev1.EventSource{Component: "kubelet", Host: config.Name}),
		services: kube.CacheOf[*corev1.Service](env),
	}
}

func (a *agent) Run(ctx context.Context, status *component.Status) error {
	defer a.Close()
	if err := a.assemble(); err != nil {
		return err
	}
	defer a.objects.Close()
	defer a.volumes.Close()
	server, err := stream.New(stream.Config{
		Node: a.Name, Client: a.env.Client, Serving: a.Serving, ClientCA: a.ClientCA,
		Backend: backend{a}, Cgroups: a.cgroups, Images: a.images, Log: a.log,
		Dir: a.paths.node(), Version: a.Version, Settings: a.settings(), Counters: a.counters,
	})
	if err != nil {
		return err
	}

	// The workers stop after the pod manager, which would give them more to do.
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	a.life = life
	defer a.work.Wait()
	defer stop()
	a.pods.restore()

	parts := component.NewGroup()
	whileRunning := func(name string, run func(context.Context) error) component.Component {
		return component.Component{Name: name, Runner: component.Func(func(ctx context.Context, status *component.Status) error {
			status.Ready()
			return run(ctx)
		})}
	}
	status.Follow(func() error { return errors.Join(parts.Problem(), a.pods.refusal()) })
	err = parts.Start(ctx,
		component.Component{Name: "node object", Runner: a.presence},
		component.Component{Name: "pods", Runner: a.pods},
		component.Component{Name: "CSI", Runner: a.drivers},
		component.Component{Name: "plugins", Runner: a.pluginRegistry()},
		whileRunning("devices", a.devices.Serve),
		whileRunning("endpoint", func(ctx context.Context) error { return server.Serve(ctx, a.listener) }),
		whileRunning("images", func(ctx context.Context) error { return a.images.Watch(ctx, a.imagesChanged) }),
		whileRunning("pressure", a.watchPressure),
	)
	if err == nil {
		status.Ready()
		select {
		case <-ctx.Done():
		case <-parts.Failed():
		}
	}
	return parts.Stop()
}

func (a *agent) assemble() (err error) {
	if <-a.opened; a.failure != nil {
		return a.failure
	}
	a.holds = holdsOf(a.paths, a.images)
	if a.capacity, a.allocatable, err = a.measure(); err != nil {
		return err
	}
	a.openPlugins()
	a.counters = stream.NewCounters()
	a.pods = newPodManager(a)
	a.objects = volume.NewObjects(a.env.Client)
	a.volumes = volume.NewManager(volume.Config{
		Dir: a.paths.volumes(), Folders: a.paths.folders(), Client: a.env.Client, Objects: a.objects, Allocatable: a.allocatable, Log: a.log,
		Drivers: a.drivers, Node: func() *corev1.Node { return a.presence.Node() },
		Overflowed: func(uid types.UID, message string) { go a.pods.evict(uid, message, false) },
	})
	a.presence = presence.New(a.env, presence.Config{
		Name: a.Name, IP: a.IP, ExternalCloud: a.ExternalCloud, AddressFile: a.paths.addresses(),
		Port: Port, Capacity: a.capacity, Allocatable: a.allocatable, Version: a.Version, RuntimeVersion: a.runtimeVersion,
		Images: a.listImages, Moved: a.moved, Handlers: a.runtime.Offered(), Devices: a.devices.Resources,
	})
	return nil
}

func (a *agent) moved() {
	for _, w := range a.pods.all() {
		w.poke()
	}
}
