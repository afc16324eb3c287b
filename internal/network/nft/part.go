//go:build linux

// Package nft keeps one nftables table equal to a description of it.
//
// The description is made of named parts, which are plain values: one for each
// Service, one for the rules they all share, and so on. A commit sends the
// kernel only the difference, as one transaction.
package nft

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"strings"

	"github.com/google/nftables"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
)

// A Part is a piece of the table. Its sets and chains are its own. Its elements
// may go into another part's set; when parts disagree about a key, the first by name wins.
type Part struct {
	Sets     []Set
	Chains   []Chain
	Elements []Element
}

// A Set is declared once: its name must always go with the same properties.
type Set struct {
	Name string
	Key  []Field
	// Verdicts makes it a map from keys to chains.
	Verdicts bool
	// Expiring makes it a set that packets fill, through Remember.
	Expiring bool
}

// A Chain is a list of rules. As for a Set, its name must always go with the same Hook.
type Chain struct {
	Name  string
	Hook  *Hook
	Rules []Rule
}

// A Hook is where the kernel calls a chain by itself. Packets that reach its end pass.
type Hook struct {
	Type     nftables.ChainType
	At       *nftables.ChainHook
	Priority nftables.ChainPriority
}

// Filter is a hook that sees every packet.
func Filter(at *nftables.ChainHook, priority nftables.ChainPriority) *Hook {
	return &Hook{nftables.ChainTypeFilter, at, priority}
}

// NAT is a hook that sees the first packet of each connection.
func NAT(at *nftables.ChainHook, priority nftables.ChainPriority) *Hook {
	return &Hook{nftables.ChainTypeNAT, at, priority}
}

// An Element is a member of a set, or with Goto an entry of a map.
type Element struct {
	Set  string
	Key  Key
	Goto string
}

// A Key has one value for each field of a set.
type Key struct {
	text, bytes string
}

// Addr appends an IPv4 address.
func (k Key) Addr(addr netip.Addr) Key { return k.with(addr.String(), addr.AsSlice()) }

// Port appends a protocol and a port.
func (k Key) Port(protocol corev1.Protocol, port uint16) Key {
	return k.with(protocolName(protocol), []byte{protocolNumber(protocol)}).with(fmt.Sprint(port), portBytes(port))
}

func (k Key) with(text string, value []byte) Key {
	if k.text != "" {
		text = k.text + " . " + text
	}
	var register [4]byte // the kernel gives each field a whole one
	copy(register[:], value)
	return Key{text, k.bytes + string(register[:])}
}

func protocolName(p corev1.Protocol) string { return strings.ToLower(string(p)) }

func protocolNumber(p corev1.Protocol) byte {
	switch p {
	case corev1.ProtocolUDP:
		return unix.IPPROTO_UDP
	case corev1.ProtocolSCTP:
		return unix.IPPROTO_SCTP
	default:
		return unix.IPPROTO_TCP
	}
}

func portBytes(port uint16) []byte { return binary.BigEndian.AppendUint16(nil, port) }

// String lists the part's chains and elements, in much the way nft would.
func (p Part) String() string {
	var b strings.Builder
	for _, c := range p.Chains {
		fmt.Fprintln(&b, "chain", c.Name)
		for _, r := range c.Rules {
			fmt.Fprintf(&b, "\t%s\n", r)
		}
	}
	for _, e := range p.Elements {
		fmt.Fprintf(&b, "@%s %s", e.Set, e.Key.text)
		if e.Goto != "" {
			fmt.Fprint(&b, " : goto ", e.Goto)
		}
		fmt.Fprintln(&b)
	}
	return b.String()
}
