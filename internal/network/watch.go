//go:build linux

package network

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mdlayher/netlink"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/yawl-dev/yawl/internal/base/component"
	"github.com/yawl-dev/yawl/internal/network/link"
	"github.com/yawl-dev/yawl/internal/network/nft"
)

const (
	// hostSettle gathers the many changes of a firewall reload, or of Docker's start, into one look at the host.
	hostSettle = 500 * time.Millisecond
	// quietSettings is how often those settings are read whose changes the kernel does not announce.
	quietSettings = 5 * time.Second

	linkGroups = unix.RTMGRP_LINK | unix.RTMGRP_NEIGH | unix.RTMGRP_IPV4_IFADDR | unix.RTMGRP_IPV4_ROUTE |
		unix.RTMGRP_IPV6_IFADDR | 1<<(unix.RTNLGRP_IPV4_NETCONF-1)
)

// watchHost notices changes that others make to links, routes, settings and firewalls.
func (n *Network) watchHost(ctx context.Context, status *component.Status) error {
	links, err := netlink.Dial(unix.NETLINK_ROUTE, &netlink.Config{Groups: linkGroups})
	if err != nil {
		return fmt.Errorf("watch links: %w", err)
	}
	defer links.Close()
	rules, err := n.table.Listen()
	if err != nil {
		return err
	}
	defer n.table.StopListening()
	status.Ready()

	watchers, ctx := errgroup.WithContext(ctx)
	watchers.Go(func() error { return listen(ctx, links, n.noticeLinks) })
	watchers.Go(func() error { return listen(ctx, rules, n.noticeRules) })
	watchers.Go(func() error {
		ticker := time.NewTicker(quietSettings)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return nil
			case <-ticker.C:
				if !link.RoutesLoopback() {
					n.loop.Add(mendLinks)
				}
			}
		}
	})
	return watchers.Wait()
}

func listen(ctx context.Context, conn *netlink.Conn, notice func(messages []netlink.Message, missed bool)) error {
	defer context.AfterFunc(ctx, func() { _ = conn.SetReadDeadline(time.Now()) })()
	for {
		messages, err := conn.Receive()
		missed := errors.Is(err, unix.ENOBUFS)
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil && !missed:
			return err
		}
		notice(messages, missed)
	}
}

// noticeLinks also hears the node's own changes. The tasks then find nothing to do.
func (n *Network) noticeLinks(messages []netlink.Message, missed bool) {
	matters := func(m netlink.Message) bool {
		return m.Header.Type != unix.RTM_NEWNEIGH && m.Header.Type != unix.RTM_GETNEIGH
	}
	if missed || slices.ContainsFunc(messages, matters) {
		n.loop.AddAfter(mendLinks, hostSettle)
		n.loop.AddAfter(routeNodes, hostSettle)
		n.loop.AddAfter(shareRanges, hostSettle)
	}
	// Legacy iptables announces nothing, but Docker adds a link whenever it writes there.
	if missed || slices.ContainsFunc(messages, foreignLink) {
		n.loop.AddAfter(checkFirewalls, hostSettle)
	}
}

// foreignLink need not parse: the name is in every message about a link or an IPv4 address.
func foreignLink(m netlink.Message) bool {
	hasName := slices.Contains([]netlink.HeaderType{unix.RTM_NEWLINK, unix.RTM_DELLINK, unix.RTM_NEWADDR}, m.Header.Type)
	return hasName && !bytes.Contains(m.Data, []byte(link.Prefix))
}

func (n *Network) noticeRules(messages []netlink.Message, missed bool) {
	if missed || slices.ContainsFunc(messages, nft.Concerns) {
		n.loop.Add(restoreTable) // at once, since policies are not enforced meanwhile
	}
	n.loop.AddAfter(checkFirewalls, hostSettle)
}
