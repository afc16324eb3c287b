//go:build linux

package link

import (
	"errors"
	"fmt"
	"net/netip"
	"os"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/yawl-dev/yawl/internal/network/netns"
)

const podLinkName = "eth0"

// A Pod is a network namespace with an address, wired to the host.
type Pod struct {
	NetNS string
	IP    netip.Addr
}

func (p Pod) hostName() string { return fmt.Sprintf("%s%x", PodPrefix, p.IP.AsSlice()) }

// Connected reports whether Connect has finished, and not been undone.
func (p Pod) Connected() bool { return netns.Exists(p.NetNS) }

// Connect makes the link, and the namespace unless one is given.
func (p Pod) Connect(given string, gateway netip.Addr, mtu int) error {
	// An attempt that was cut short may have left its link.
	if err := remove(p.hostName()); err != nil {
		return err
	}
	wire := func(host *os.File) error { return p.wire(host, gateway, mtu) }
	if given != "" {
		return netns.Adopt(p.NetNS, given, wire)
	}
	return netns.Create(p.NetNS, wire)
}

// reconnect gives a connected pod a new link.
func (p Pod) reconnect(gateway netip.Addr, mtu int) error {
	host, err := netns.Current()
	if err != nil {
		return err
	}
	defer host.Close()
	if err := remove(p.hostName()); err != nil {
		return err
	}
	return netns.Do(p.NetNS, func() error {
		// The host's end may live on under another name, which no policy would match.
		if err := remove(podLinkName); err != nil {
			return err
		}
		return p.wire(host, gateway, mtu)
	})
}

// wire runs in the pod's namespace.
func (p Pod) wire(host *os.File, gateway netip.Addr, mtu int) error {
	// Each end is born in its own namespace: moving one would wait for an RCU grace period.
	eth0 := netlink.NewVeth(netlink.NewLinkAttrs())
	eth0.Name, eth0.HardwareAddr = podLinkName, hardwareAddr(podEnd, p.IP)
	eth0.PeerName, eth0.PeerHardwareAddr = p.hostName(), hardwareAddr(hostEnd, p.IP)
	eth0.PeerNamespace = netlink.NsFd(host.Fd())
	eth0.MTU, eth0.NumTxQueues, eth0.NumRxQueues = mtu, 1, 1 // or there is a queue for every CPU
	if err := add(eth0); err != nil {
		return err
	}
	inPod, err := netlink.NewHandle(unix.NETLINK_ROUTE) // Each call would open a socket of its own.
	if err != nil {
		return err
	}
	defer inPod.Close()
	const loopbackIndex = 1
	hostNetNS := fmt.Sprint("/proc/self/fd/", host.Fd())
	return errors.Join(
		inPod.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: loopbackIndex}}),
		inPod.LinkSetUp(eth0),
		inPod.AddrAdd(eth0, &netlink.Addr{IPNet: single(p.IP)}),
		inPod.NeighSet(neighbour(eth0, gateway, eth0.PeerHardwareAddr)),
		inPod.RouteAdd(&netlink.Route{LinkIndex: eth0.Index, Dst: single(gateway), Scope: netlink.SCOPE_LINK}),
		inPod.RouteAdd(&netlink.Route{LinkIndex: eth0.Index, Gw: gateway.AsSlice()}),
		netns.Do(hostNetNS, func() error { return p.configureHostEnd(gateway) }),
		settle(inPod, podLinkName),
	)
}

// settle makes the kernel act on a link's carrier now and not a moment later, as recent
// ones do before they answer a query. Until then the link may drop what it is given to send.
func settle(links *netlink.Handle, name string) error {
	_, err := links.LinkByName(name)
	return err
}

func (p Pod) configureHostEnd(gateway netip.Addr) error {
	onHost, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer onHost.Close()
	end, err := onHost.LinkByName(p.hostName())
	if err != nil {
		return err
	}
	return errors.Join(
		tune(p.hostName()),
		onHost.LinkSetUp(end),
		onHost.NeighSet(neighbour(end, p.IP, hardwareAddr(podEnd, p.IP))),
		onHost.RouteReplace(&netlink.Route{
			LinkIndex: end.Attrs().Index, Dst: single(p.IP), Src: gateway.AsSlice(), Scope: netlink.SCOPE_LINK,
		}),
		settle(onHost, p.hostName()),
	)
}

// SetMTU changes both ends of a connected pod's link.
func (p Pod) SetMTU(mtu int) error {
	set := func(name string) error {
		link, err := find(name)
		if link == nil || link.Attrs().MTU == mtu {
			return err
		}
		return netlink.LinkSetMTU(link, mtu)
	}
	return errors.Join(set(p.hostName()), netns.Do(p.NetNS, func() error { return set(podLinkName) }))
}

// Disconnect undoes Connect. The link is deleted outright, because a process
// left in the namespace would keep it and the address in use.
func (p Pod) Disconnect() error {
	if p.Connected() {
		if err := remove(p.hostName()); err != nil {
			return err
		}
	}
	return netns.Remove(p.NetNS)
}
