package cluster

import (
	"errors"
	"time"

	"github.com/yawl-dev/yawl/internal/base/component"
	"github.com/yawl-dev/yawl/internal/base/version"
	"github.com/yawl-dev/yawl/internal/cluster/datadir"
	"github.com/yawl-dev/yawl/internal/controller/storage/folders"
	"github.com/yawl-dev/yawl/internal/model/ranges"
	"github.com/yawl-dev/yawl/internal/network"
	"github.com/yawl-dev/yawl/internal/node"
)

// CheckHost returns what this machine lacks to run containers, each with the way out.
func CheckHost() []error { return append(node.Check(), network.Check()...) }

type nodeMachine = node.Machine

var openMachine = node.OpenMachine

// components are the parts of a node, which start side by side.
func (h host) components() []component.Component {
	pods := network.New(h.env, network.Config{
		NodeName: h.name, Dir: h.dir.Path(datadir.Network), PodCIDR: h.podCIDR, ServiceCIDR: h.serviceCIDR, RangesFixed: h.rangesFixed,
	})
	agent := node.New(h.env, h.machine, node.Config{
		Name: h.name, IP: h.ip, ExternalCloud: h.externalCloud, Version: version.Kubernetes,
		ClusterDNS: ranges.ClusterDNS(h.serviceCIDR), Network: pods, Serving: h.serving, ClientCA: h.ca,
	})
	return []component.Component{
		{Name: "node", Runner: agent},
		{Name: networkComponent, Runner: pods},
		{Name: "volumes", Runner: folders.New(h.env, h.name, h.dir.Path(datadir.Volumes))},
	}
}

// teardown removes all that a node in dir has put on the host. It needs no root where no node has run.
func teardown(dir datadir.Dir, grace time.Duration) error {
	if !dir.Has(datadir.Node) && !dir.Has(datadir.Network) {
		return nil
	}
	return errors.Join(node.Teardown(string(dir), grace), network.Teardown(dir.Path(datadir.Network)))
}
