//go:build linux

// Package network is a node's network: addresses and links for pods, Services,
// DNS, policy, and the tunnel to other nodes.
//
// All of it but DNS is state in the kernel, which keeps working while no yawl
// process runs. Run brings that state in line with the API, and only Teardown removes it.
package network

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"path/filepath"
	"sync"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/yawl-dev/yawl/internal/base/component"
	"github.com/yawl-dev/yawl/internal/base/kube"
	"github.com/yawl-dev/yawl/internal/base/reconcile"
	"github.com/yawl-dev/yawl/internal/model/netpolicy"
	"github.com/yawl-dev/yawl/internal/model/ranges"
	"github.com/yawl-dev/yawl/internal/network/dns"
	"github.com/yawl-dev/yawl/internal/network/nft"
	"github.com/yawl-dev/yawl/internal/network/pods"
	"github.com/yawl-dev/yawl/internal/network/proxy"
	"github.com/yawl-dev/yawl/internal/network/resolv"
)

// Config describes one node's network.
type Config struct {
	NodeName string
	// Dir holds its state. It is a directory within the data directory.
	Dir string
	// PodCIDR and ServiceCIDR are the whole cluster's.
	PodCIDR, ServiceCIDR netip.Prefix
	// RangesFixed says that the cluster exists already. A new one is refused ranges that overlap the host's networks.
	RangesFixed bool
}

// A Network is a component.Runner. It is ready once its Node has a range of pod addresses.
type Network struct {
	config Config
	log    *slog.Logger
	loop   *reconcile.Loop[task]

	client    kubernetes.Interface
	publisher *reconcile.Loop[struct{}]

	nodes    kube.Cache[*corev1.Node]
	services kube.Cache[*corev1.Service]
	slicesOf func(kube.Key) []*discoveryv1.EndpointSlice
	pods     kube.Cache[*corev1.Pod]
	policies kube.Cache[*corev1.ConfigMap]
	zone     *dns.Zone

	leases    *pods.Leases
	leasesErr error
	table     *nft.Table
	flows     proxy.Flows

	// nodeChanged wakes Run while it waits for a range.
	nodeChanged chan struct{}
	// up is closed once node is set, and the kernel has its first rules.
	up     chan struct{}
	node   proxy.Node
	status *component.Status

	// wiring is held for reading while one pod is attached or detached, and for writing to change them all.
	wiring  sync.RWMutex
	running bool
	mtu     int

	mu            sync.Mutex
	staleServices map[kube.Key]bool
	document      netpolicy.Document
	problems      [taskCount]error

	// Only tasks use these, and they run one at a time.
	healthChecks proxy.HealthChecks
	furtherIPs   map[kube.Key]netip.Addr
	// loopback has the ports of each load balancer on 127.0.0.1, and whether it has taken them.
	loopback map[kube.Key]map[proxy.Frontend]bool
}

// New reads the state in config.Dir, and changes nothing on the host.
func New(env *kube.Env, config Config) *Network {
	config.Dir = canonical(config.Dir)
	n := &Network{
		config:        config,
		table:         nft.NewTable(),
		nodeChanged:   make(chan struct{}, 1),
		up:            make(chan struct{}),
		staleServices: map[kube.Key]bool{},
		furtherIPs:    map[kube.Key]netip.Addr{},
		loopback:      map[kube.Key]map[proxy.Frontend]bool{},
		node: proxy.Node{
			Name: config.NodeName, Pods: config.PodCIDR, Services: config.ServiceCIDR, DNS: ranges.ClusterDNS(config.ServiceCIDR),
		},
	}
	n.leases, n.leasesErr = pods.Open(filepath.Join(config.Dir, podsDir))
	n.watchAPI(env)
	return n
}

// Run implements component.Runner.
func (n *Network) Run(ctx context.Context, status *component.Status) error {
	if n.leasesErr != nil {
		return n.leasesErr
	}
	lock, err := claimHost(n.config)
	if err != nil {
		return err
	}
	defer lock.Close()
	defer n.table.Close()
	defer n.healthChecks.Close()

	n.status = status
	watchers := component.NewGroup()
	err = watchers.Start(ctx,
		component.Component{Name: "caches", Runner: n.loop},
		component.Component{Name: "condition", Runner: n.publisher},
		component.Component{Name: "host watch", Runner: component.Func(n.watchHost)})
	if err == nil {
		err = n.serve(ctx, watchers.Failed())
	}
	if failure := watchers.Stop(); failure != nil {
		err = failure // a start that failed has only repeated it
	}
	return errors.Join(err, n.leaveLoopback())
}

// serve sets the node up, and returns when ctx ends or a watcher has failed.
func (n *Network) serve(ctx context.Context, failed <-chan struct{}) error {
	for !n.ownRange().IsValid() {
		n.status.Waiting(fmt.Errorf("waiting for Node %s to have a range of pod addresses", n.config.NodeName))
		select {
		case <-n.nodeChanged:
		case <-failed:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
	n.node.Range = n.ownRange()
	if !n.config.PodCIDR.Contains(n.node.Range.Addr()) {
		return fmt.Errorf("the pods of Node %s have addresses in %s, outside %s: pass the --pod-cidr that this cluster was made with",
			n.config.NodeName, n.node.Range, n.config.PodCIDR)
	}
	layout := n.layout()
	// The node's gateway could take the address of the host's own. Pods that run already keep it.
	if err := n.checkPodRange(n.config.NodeName, n.node.Range); err != nil && len(layout.Pods) == 0 {
		return err
	}
	if err := layout.Configure(); err != nil {
		return err
	}
	names, err := dns.Start(layout.Gateway, dns.Config{
		Zone: n.zone, Pods: n.config.PodCIDR, Services: n.config.ServiceCIDR, Resolvers: n.hostResolvers, Log: n.log,
	})
	if err != nil {
		return err
	}
	defer names.Close()
	// The first pod must find an open FORWARD chain. Just after a commit, closing the sockets of this check would wait for an RCU grace period.
	n.setProblem(checkFirewalls, n.checkFirewalls())
	if err := n.writeFirstRules(names); err != nil {
		return err
	}
	defer func() {
		n.wiring.Lock()
		defer n.wiring.Unlock()
		n.running = false
	}()

	// The first pod must find the right MTU. Failures are retried by the loop.
	n.setProblem(routeNodes, n.routeNodes())
	n.setProblem(shareRanges, n.shareRanges())
	n.status.Follow(n.problem)
	n.status.Ready()
	close(n.up)
	if problem := n.problem(); problem != nil {
		n.log.Warn(problem.Error())
	}
	n.publisher.Add(struct{}{})
	for _, t := range []task{syncServices, serveHealthChecks, enforcePolicy, routeNodes, shareRanges, mendLinks, checkFirewalls} {
		n.loop.Add(t)
	}
	select {
	case <-ctx.Done():
	case <-failed:
	}
	return nil
}

// writeFirstRules replaces an earlier process's rules in one step, so that a restart drops no packet and opens no gap.
func (n *Network) writeFirstRules(names *dns.Server) error {
	n.wiring.Lock()
	defer n.wiring.Unlock()
	if err := n.putBase(); err != nil {
		return err
	}
	n.put("system/dns", proxy.PlanResolver(n.node, names.UDP, names.TCP)) // named to yield to "service/…"
	for _, lease := range n.leases.All() {
		if n.node.Range.Contains(lease.IP) {
			n.putHostPorts(lease.IP, lease.Ports)
			continue
		}
		if err := n.leases.Link(lease).Disconnect(); err != nil {
			return err
		}
		if err := n.leases.Release(lease.UID); err != nil {
			return err
		}
	}
	n.planStaleServices()
	n.putTunnelGuard(n.peers())
	n.setProblem(enforcePolicy, n.readPolicies())
	n.putPolicy()
	err := n.table.Commit()
	n.running = err == nil
	return err
}

func (n *Network) put(name string, plan proxy.Plan) {
	n.table.Put(name, plan.Rules)
	n.flows.Put(name, plan)
}

func (n *Network) commit() error { return n.flows.DropStale(n.table.Commit) }

func (n *Network) hostResolvers() ([]netip.AddrPort, error) {
	host, err := resolv.Host()
	var resolvers []netip.AddrPort
	for _, server := range host.Servers {
		// A host that lists cluster DNS, to look up Services, must not send it in a circle.
		if addr, err := netip.ParseAddr(server); err == nil && addr != n.node.DNS {
			resolvers = append(resolvers, netip.AddrPortFrom(addr, 53))
		}
	}
	return resolvers, err
}
