package cluster

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/url"
	"strings"

	"github.com/yawl-dev/yawl/internal/base/component"
	"github.com/yawl-dev/yawl/internal/cluster/join"
)

// Join runs this machine as a node of the cluster at the URL, which a node that has joined before may leave out.
// It returns when the node is Ready. With a *NotReadyError the node runs too.
func Join(ctx context.Context, server string, options Options, log *slog.Logger) (*Cluster, error) {
	address, err := serverAddress(server)
	if err != nil {
		return nil, err
	}
	options.Joined = true
	return launch(ctx, options, log, func(ctx context.Context, c *Cluster) error {
		member, err := join.Enter(ctx, c.options.Dir, c.options.NodeName, address, c.options.Token)
		if err != nil {
			return err
		}
		grant := member.Grant()
		c.options.PodCIDR, c.options.ServiceCIDR = grant.PodCIDR, grant.ServiceCIDR
		c.api = member.URL()
		c.options.bypassProxy()
		if err := c.options.write(c.options.Dir); err != nil {
			return err
		}
		var connection component.Runner
		if c.env, connection, err = member.Connect(c.log); err != nil {
			return err
		}
		if err := c.group.Start(ctx, component.Component{Name: "membership", Runner: connection}); err != nil {
			return err
		}
		c.serving.Store(true)
		c.machine = openMachine(string(c.options.Dir), c.log)
		return c.startNode(ctx, c.host(member.Serving, grant.CA), component.Component{Name: "control", Runner: c.control()})
	})
}

func serverAddress(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "https" || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" {
		return "", errors.New("the server's URL must look like https://HOST:6443")
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "6443")), nil
}
