package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// Every host's eth0 is plugged into one bridge. It has a network namespace to
// itself, so that no host's firewall or list of links shows a trace of it.
const (
	switchPath = stateDir + "/switch"
	switchName = "switch"
)

func makeSwitch() error {
	if err := os.WriteFile(switchPath, nil, 0o600); err != nil {
		return err
	}
	return onOwnThread(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return os.NewSyscallError("unshare", err)
		}
		if err := mount("/proc/thread-self/ns/net", switchPath, "", unix.MS_BIND, ""); err != nil {
			return err
		}
		bridge := &netlink.Bridge{LinkAttrs: netlink.NewLinkAttrs()}
		bridge.Name, bridge.Flags = switchName, net.FlagUp
		return netlink.LinkAdd(bridge)
	})
}

// plugIn gives the calling thread's network namespace its links and routes.
func plugIn(address string) error {
	ip := net.ParseIP(address).To4()
	if ip == nil {
		return fmt.Errorf("%q is not an IPv4 address", address)
	}
	namespace, err := netns.GetFromPath(switchPath)
	if err != nil {
		return err
	}
	defer namespace.Close()
	inSwitch, err := netlink.NewHandleAt(namespace, unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer inSwitch.Close()

	eth0 := netlink.NewVeth(netlink.NewLinkAttrs())
	eth0.Name, eth0.PeerName, eth0.PeerNamespace = "eth0", fmt.Sprintf("port%x", []byte(ip)), netlink.NsFd(namespace)
	if err := netlink.LinkAdd(eth0); err != nil {
		return fmt.Errorf("add eth0 for %s: %w", address, err)
	}
	named := func(name string) netlink.Link { return &netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: name}} }
	return errors.Join(
		inSwitch.LinkSetMaster(named(eth0.PeerName), named(switchName)),
		inSwitch.LinkSetUp(named(eth0.PeerName)),
		netlink.LinkSetUp(named("lo")),
		netlink.LinkSetUp(eth0),
		netlink.AddrAdd(eth0, &netlink.Addr{IPNet: &net.IPNet{IP: ip, Mask: net.CIDRMask(24, 32)}}),
		netlink.RouteAdd(&netlink.Route{LinkIndex: eth0.Index, Gw: net.ParseIP(Gateway)}),
	)
}
