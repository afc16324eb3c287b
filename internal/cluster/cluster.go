// Package cluster puts the components together: it starts them in order, says
// when the cluster is ready, and stops them in reverse.
package cluster

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/yawl-dev/yawl/internal/api"
	"github.com/yawl-dev/yawl/internal/component"
	"github.com/yawl-dev/yawl/internal/controller"
	"github.com/yawl-dev/yawl/internal/datadir"
	"github.com/yawl-dev/yawl/internal/kube"
	"github.com/yawl-dev/yawl/internal/pki"
	"github.com/yawl-dev/yawl/internal/simulated"
	"github.com/yawl-dev/yawl/internal/store"
)

// startTimeout is far above any healthy start, even on a busy machine with a large store.
const startTimeout = 2 * time.Minute

// A Cluster is running in this process.
type Cluster struct {
	Options
	// Admin reaches the API over its port, with full rights.
	Admin *rest.Config

	log    *slog.Logger
	group  *component.Group
	unlock func()
	keys   *pki.Keys
	store  *store.Store
	env    *kube.Env
}

// Start returns when the API is ready, the node is Ready, and a pod would be accepted.
func Start(ctx context.Context, options Options, log *slog.Logger) (*Cluster, error) {
	c := &Cluster{Options: options, log: log, group: component.NewGroup()}
	if !c.NoNode {
		if lacks := CheckHost(); len(lacks) > 0 {
			return nil, lacks[0]
		}
	}
	if err := c.open(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("gave up after %s", startTimeout))
	defer cancel()
	if err := c.start(ctx); err != nil {
		_ = c.Stop() // would repeat err
		return nil, err
	}
	return c, nil
}

// open takes the data directory, and settles the options.
func (c *Cluster) open() (err error) {
	if c.unlock, err = take(c.Dir); err != nil {
		return err
	}
	old, err := readSettings(c.Dir)
	if err == nil && old.Ephemeral {
		// It was killed before it could remove itself.
		if err := c.discard(); err != nil {
			return err
		}
		return c.open()
	}
	if err == nil {
		err = c.settle(old)
	}
	if err != nil {
		c.unlock()
	}
	return err
}

func take(dir datadir.Dir) (unlock func(), err error) {
	if err := dir.Create(); err != nil {
		return nil, err
	}
	return dir.Lock()
}

func (c *Cluster) start(ctx context.Context) error {
	ports, err := c.listen()
	if err != nil {
		return err
	}
	defer ports.closeUnlessTaken()
	if err := c.Settings.write(c.Dir); err != nil {
		return err
	}
	if c.keys, err = loadKeys(c.Dir); err != nil {
		return err
	}
	admin := &adminConfig{dir: c.Dir, keys: c.keys, server: ports.url}
	if c.Admin, err = admin.write(); err != nil {
		return err
	}

	etcd := c.Etcd
	etcd.Dir, etcd.NoSync = c.Dir.Path(datadir.Etcd), c.Ephemeral
	c.store = store.New(etcd, c.log)
	if err := c.group.Start(ctx, component.Component{Name: "store", Runner: c.store}); err != nil {
		return err
	}

	server, err := api.New(api.Config{
		Store: c.store, Keys: c.keys, CredentialDir: c.Dir.Path(datadir.PKI),
		Listeners: ports.take(), Hosts: ports.hosts, Advertised: ports.advertised, ServiceCIDR: c.ServiceCIDR,
		LocalNode: c.localNode(), Log: c.log,
	})
	if err != nil {
		return err
	}
	c.env = server.Env
	if err := c.group.Start(ctx, component.Component{Name: "api", Runner: server}); err != nil {
		return err
	}

	last, err := c.controllers()
	if err != nil {
		return err
	}
	last = append(last, component.Component{Name: "kubeconfig", Runner: admin.renewal()}, component.Component{Name: "control", Runner: c.control()})
	if c.SimulatedNodes > 0 {
		last = append(last, component.Component{Name: "simulated nodes", Runner: simulated.New(c.env, c.SimulatedNodes)})
	}
	if !c.NoNode {
		last = append(last, c.ownNode().components()...)
	}
	if err := c.group.Start(ctx, last...); err != nil {
		return err
	}
	return c.awaitUsable(ctx)
}

func (c *Cluster) localNode() string {
	if c.NoNode {
		return ""
	}
	return c.NodeName
}

func (c *Cluster) controllers() ([]component.Component, error) {
	all := controller.All(controller.Config{Keys: c.keys, PodCIDR: c.PodCIDR, ServiceCIDR: c.ServiceCIDR, ExternalCloud: c.ExternalCloud})
	var names []string
	var components []component.Component
	for _, each := range all {
		names = append(names, each.Name)
		if !slices.Contains(c.Without, each.Name) {
			components = append(components, component.Component{Name: each.Name, Runner: each.New(c.env)})
		}
	}
	for _, name := range c.Without {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("there is no controller %q, only %q", name, names)
		}
	}
	return []component.Component{{Name: "controllers", Runner: component.Together(components...)}}, nil
}

// awaitUsable waits for what the first pod needs, beyond components that are ready.
func (c *Cluster) awaitUsable(ctx context.Context) error {
	if c.NoNode {
		return nil
	}
	nodes := kube.CacheOf[*corev1.Node](c.env)
	c.env.StartInformers()
	return nodes.Await(ctx, func() error { return c.nodeProblem(nodes) })
}

func (c *Cluster) nodeProblem(nodes kube.Cache[*corev1.Node]) error {
	node, ok := nodes.Get(metav1.NamespaceNone, c.NodeName)
	if !ok {
		return fmt.Errorf("node %s has not registered", c.NodeName)
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue {
			return nil
		} else if condition.Type == corev1.NodeReady {
			return fmt.Errorf("node %s is not Ready: %s", node.Name, cmp.Or(condition.Message, condition.Reason))
		}
	}
	return fmt.Errorf("node %s has not reported", node.Name)
}

// Failed is closed when a component has given up. Stop returns its error.
func (c *Cluster) Failed() <-chan struct{} { return c.group.Failed() }

// Stop ends the server and leaves containers running, for the next start to
// adopt. An ephemeral cluster is removed, containers and all.
func (c *Cluster) Stop() error {
	err := c.group.Stop()
	if c.Ephemeral {
		return cmp.Or(err, c.discard())
	}
	c.unlock()
	return err
}

// Down is Stop that also removes the containers, and all else that the node has put on the host.
func (c *Cluster) Down() error {
	return cmp.Or(c.group.Stop(), teardown(c.Dir), c.Stop())
}

func (c *Cluster) discard() error {
	defer c.unlock()
	return remove(c.Dir, wipeEphemeral)
}
