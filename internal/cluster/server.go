package cluster

import (
	"context"
	"log/slog"

	"github.com/yawl-dev/yawl/internal/api"
	"github.com/yawl-dev/yawl/internal/base/component"
	"github.com/yawl-dev/yawl/internal/cluster/datadir"
	"github.com/yawl-dev/yawl/internal/cluster/join"
)

// Start runs a server. It returns when the API is ready, the node is Ready, and a pod would be accepted.
// With a *NotReadyError the server runs too.
func Start(ctx context.Context, options Options, log *slog.Logger) (*Cluster, error) {
	go api.Prepare()
	return launch(ctx, options, log, func(ctx context.Context, c *Cluster) error {
		c.options.bypassProxy()
		if err := c.startStore(ctx); err != nil {
			return err
		}
		admin, err := c.startAPI(ctx)
		if err != nil {
			return err
		}
		ingress, err := c.ingressComponents()
		if err != nil {
			return err
		}
		c.serving.Store(true)
		last := []component.Component{
			{Name: "controllers", Runner: c.controllers()},
			{Name: "kubeconfig", Runner: admin.renewal()},
			{Name: "control", Runner: c.control()},
		}
		last = append(last, ingress...)
		if c.options.NoNode {
			return c.group.Start(ctx, last...)
		}
		serving := c.keys.CA.Renewing(join.NodeIdentity(c.options.NodeName, append(machineNames(), c.options.NodeName)...))
		return c.startNode(ctx, c.host(serving.TLS, c.keys.CA.Cert), last...)
	})
}

func (c *Cluster) startStore(ctx context.Context) (err error) {
	if c.store, err = c.options.openStore(ctx, c.options.Dir, c.group, c.log); err != nil {
		return err
	}
	if err := c.identify(ctx); err != nil || c.options.Ephemeral || c.store.Shared() {
		return err
	}
	// It stops after the API, so that its last backup has every write.
	return c.group.Start(ctx, component.Component{Name: "snapshots", Runner: component.Func(c.backups)})
}

func (c *Cluster) startAPI(ctx context.Context) (*adminConfig, error) {
	ports, err := c.listen()
	if err != nil {
		return nil, err
	}
	defer ports.closeUnlessTaken()
	if !c.options.NoNode {
		c.machine = openMachine(string(c.options.Dir), c.log) // on the core that assembling the API leaves idle
	}
	if err := c.options.write(c.options.Dir); err != nil {
		return nil, err
	}
	admin := &adminConfig{dir: c.options.Dir, keys: c.keys, server: ports.url}
	if c.Admin, err = admin.write(); err != nil {
		return nil, err
	}

	config := api.Config{
		Store: c.store, Keys: c.keys, CredentialDir: c.options.Dir.Path(datadir.PKI),
		Listeners: ports.take(), Hosts: ports.hosts, Advertised: ports.advertised,
		PodCIDR: c.options.PodCIDR, ServiceCIDR: c.options.ServiceCIDR,
		Options: c.options.API, Audit: c.options.Audit, Projects: c.options.runs(Projects), Ingress: c.options.Ingress, Log: c.log,
		QuotasCounted: c.options.runs("quota"),
	}
	if !c.options.NoNode {
		config.LocalNode = c.options.NodeName
	}
	server, err := api.New(config)
	if err != nil {
		return nil, err
	}
	c.env, c.api = server.Env, ports.url
	return admin, c.group.Start(ctx, component.Component{Name: "api", Runner: server})
}
