package cluster

import (
	"crypto/tls"
	"net/netip"

	"github.com/yawl-dev/yawl/internal/datadir"
	"github.com/yawl-dev/yawl/internal/kube"
	"github.com/yawl-dev/yawl/internal/pki"
)

// A host is this machine as a node, of its own server or of one that it has joined.
type host struct {
	env *kube.Env
	dir datadir.Dir

	name          string
	ip            netip.Addr
	externalCloud bool

	podCIDR, serviceCIDR netip.Prefix

	// serving is the certificate of the node's endpoint, which is for its name. ca is the cluster's, in PEM.
	serving func() (*tls.Certificate, error)
	ca      []byte
}

func (c *Cluster) ownNode() host {
	serving := c.keys.CA.Renewing(pki.Identity{
		User: "system:node:" + c.NodeName, Groups: []string{"system:nodes"}, Hosts: append(machineNames(), c.NodeName),
	})
	return host{
		env: c.env, dir: c.Dir, name: c.NodeName, ip: c.NodeIP, externalCloud: c.ExternalCloud,
		podCIDR: c.PodCIDR, serviceCIDR: c.ServiceCIDR, serving: serving.TLS, ca: c.keys.CA.Cert,
	}
}
