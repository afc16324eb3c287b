// Package cluster puts the components together: it starts them in order, says
// when the cluster is ready, and stops them in reverse.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/yawl-dev/yawl/internal/base/component"
	"github.com/yawl-dev/yawl/internal/base/kube"
	"github.com/yawl-dev/yawl/internal/cluster/datadir"
	"github.com/yawl-dev/yawl/internal/cluster/pki"
	"github.com/yawl-dev/yawl/internal/ingress"
	"github.com/yawl-dev/yawl/internal/store"
)

const (
	// startTimeout is far above any healthy start, even on a busy machine with a large store.
	startTimeout = 2 * time.Minute
	// An outside etcd that has not answered after outsideTimeout is down or misnamed.
	outsideTimeout = 15 * time.Second
)

// A Cluster is the part of a cluster that runs in this process: a server, a node, or both.
type Cluster struct {
	options Options
	// Admin reaches a server's API over its port, with full rights.
	Admin *rest.Config

	log    *slog.Logger
	group  *component.Group
	unlock func()
	env    *kube.Env
	api    string
	// firstStart is set while the cluster is being made, and could still be given other ranges or names.
	firstStart bool
	// serving is set once there is a way to the API, with which the rest can be mended.
	serving atomic.Bool

	// A node that has joined another server has neither of these.
	keys  *pki.Keys
	store *store.Store

	// machine is nil without a node.
	machine *nodeMachine
	// ingress is nil unless it is switched on.
	ingress *ingress.Controller
}

// launch returns a Cluster that runs, also with a *NotReadyError.
func launch(ctx context.Context, options Options, log *slog.Logger, start func(context.Context, *Cluster) error) (*Cluster, error) {
	options.Dir = options.Dir.AsMounted()
	c := &Cluster{options: options, log: log, group: component.NewGroup()}
	if !c.options.NoNode {
		if lacks := CheckHost(); len(lacks) > 0 {
			return nil, lacks[0]
		}
	}
	if err := c.open(); err != nil {
		return nil, err
	}
	dir := c.options.Dir
	c.firstStart = !c.options.Joined && !c.options.Etcd.Shared() && !dir.Has(datadir.Etcd) && !dir.Has(datadir.Settings)

	err := c.start(ctx, start)
	_, notReady := errors.AsType[*NotReadyError](err)
	if err == nil || notReady && !c.firstStart {
		dir.RecordFailure(nil)
		return c, err
	}
	if notReady {
		err = errors.Unwrap(err)
	}
	_ = c.group.Stop() // would repeat err
	if c.machine != nil {
		c.machine.Close() // which the node does, if the start got that far
	}
	if c.firstStart {
		// The way out may be another range or name, which a cluster that exists cannot take.
		written := []datadir.Entry{datadir.Settings, datadir.Snapshots, datadir.Etcd, datadir.Kubeconfig, datadir.Network}
		err = errors.Join(err, teardown(dir, DefaultGrace), dir.Remove(written...))
	}
	if ctx.Err() == nil {
		dir.RecordFailure(err)
	}
	_ = c.release() // err is what matters
	return nil, err
}

// start runs the stages. It returns a *NotReadyError if those that are not ready are still trying.
func (c *Cluster) start(ctx context.Context, stages func(context.Context, *Cluster) error) error {
	patience, cancel := within(ctx, startTimeout)
	defer cancel()
	patience, giveUp := context.WithCancelCause(patience)
	defer giveUp(nil)
	go c.watchStart(patience, giveUp)

	err := stages(patience, c)
	stillTrying := patience.Err() != nil && errors.Is(err, context.Cause(patience))
	if !stillTrying || ctx.Err() != nil || !c.serving.Load() {
		return err
	}
	if heldUp, ok := errors.AsType[*NotReadyError](err); ok {
		return heldUp
	}
	return &NotReadyError{err}
}

func within(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("gave up after %s", limit))
}

// open takes the data directory, and settles the options.
func (c *Cluster) open() (err error) {
	if c.unlock, err = take(c.options.Dir); err != nil {
		return err
	}
	old, err := readSettings(c.options.Dir)
	if err == nil && old.Ephemeral {
		// It was killed before it could remove itself.
		if err := c.discard(); err != nil {
			return err
		}
		return c.open()
	}
	if err == nil {
		err = c.options.settle(old)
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

// openStore starts, as a stage of group, the store that the settings name.
func (s Settings) openStore(ctx context.Context, dir datadir.Dir, group *component.Group, log *slog.Logger) (*store.Store, error) {
	config := s.Etcd
	config.Dir, config.NoSync, config.Used = dir.Path(datadir.Etcd), s.Ephemeral, dir.Has(datadir.Settings)
	if config.Shared() {
		var cancel context.CancelFunc
		ctx, cancel = within(ctx, outsideTimeout)
		defer cancel()
	}
	opened := store.New(config, log)
	err := group.Start(ctx, component.Component{Name: "store", Runner: opened})
	if damage, ok := errors.AsType[*store.Damage](err); ok {
		err = wayBack(dir, damage)
	}
	return opened, err
}

// Failed is closed when a component has given up. Stop returns its error.
func (c *Cluster) Failed() <-chan struct{} { return c.group.Failed() }

// Stop ends the server and leaves containers running, for the next start to
// adopt. An ephemeral cluster is removed, containers and all.
func (c *Cluster) Stop() error {
	err := c.group.Stop()
	c.options.Dir.RecordFailure(err)
	return errors.Join(err, c.release())
}

func (c *Cluster) release() error {
	if c.options.Ephemeral {
		return c.discard()
	}
	c.unlock()
	return nil
}

// Down is Stop that also removes the containers, and all else that the node has put on the host.
func (c *Cluster) Down() error {
	if c.options.Ephemeral {
		return c.Stop()
	}
	defer c.unlock()
	return errors.Join(c.group.Stop(), teardown(c.options.Dir, DefaultGrace))
}

func (c *Cluster) discard() error {
	defer c.unlock()
	return remove(c.options.Dir, wipeEphemeral, DefaultGrace)
}
