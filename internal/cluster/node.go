package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net/netip"

	corev1 "k8s.io/api/core/v1"

	"github.com/yawl-dev/yawl/internal/base/component"
	"github.com/yawl-dev/yawl/internal/base/kube"
	"github.com/yawl-dev/yawl/internal/cluster/datadir"
	"github.com/yawl-dev/yawl/internal/model/inspect"
)

// A host is this machine as a node, of its own server or of one that it has joined.
type host struct {
	env     *kube.Env
	dir     datadir.Dir
	machine *nodeMachine

	name          string
	ip            netip.Addr
	externalCloud bool

	podCIDR, serviceCIDR netip.Prefix
	rangesFixed          bool

	// serving is the certificate of the node's endpoint, which is for its name. ca is the cluster's, in PEM.
	serving func() (*tls.Certificate, error)
	ca      []byte
}

func (c *Cluster) host(serving func() (*tls.Certificate, error), ca []byte) host {
	return host{
		env: c.env, dir: c.options.Dir, machine: c.machine, name: c.options.NodeName, ip: c.options.NodeIP, externalCloud: c.options.ExternalCloud,
		podCIDR: c.options.PodCIDR, serviceCIDR: c.options.ServiceCIDR, rangesFixed: !c.firstStart, serving: serving, ca: ca,
	}
}

// startNode starts h as the last stage, with the components beside it, and waits until its Node is Ready.
func (c *Cluster) startNode(ctx context.Context, h host, beside ...component.Component) error {
	nodes := kube.CacheOf[*corev1.Node](c.env)
	c.env.StartInformers()
	if err := c.group.Start(ctx, append(beside, h.components()...)...); err != nil {
		return err
	}
	return nodes.Await(ctx, func() error { return c.nodeProblem(nodes) })
}

func (c *Cluster) nodeProblem(nodes kube.Cache[*corev1.Node]) error {
	node, ok := nodes.Get("", c.options.NodeName)
	if !ok {
		return fmt.Errorf("node %s has not registered", c.options.NodeName)
	}
	switch ready := inspect.NodeCondition(node, corev1.NodeReady); {
	case ready == nil:
		return fmt.Errorf("node %s has not reported", node.Name)
	case ready.Status != corev1.ConditionTrue:
		return fmt.Errorf("node %s is not Ready: %s", node.Name, cmp.Or(ready.Message, ready.Reason))
	}
	return nil
}
