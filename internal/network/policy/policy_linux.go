// Package policy turns resolved NetworkPolicies into the nftables rules of one node.
package policy

import (
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"

	"github.com/google/nftables"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/yawl-dev/yawl/internal/model/inspect"
	"github.com/yawl-dev/yawl/internal/model/netpolicy"
	"github.com/yawl-dev/yawl/internal/network/link"
	"github.com/yawl-dev/yawl/internal/network/nft"
)

// A Subject is a pod on this node.
type Subject struct {
	Namespace string
	Labels    map[string]string
	Ports     []corev1.ContainerPort
	IP        netip.Addr
}

// A direction says which address of a packet is the subject's, and which the peer's.
type direction struct {
	name          networkingv1.PolicyType
	subject, peer nft.Field
}

var (
	ingress = direction{networkingv1.PolicyTypeIngress, nft.Destination, nft.Source}
	egress  = direction{networkingv1.PolicyTypeEgress, nft.Source, nft.Destination}
)

func (d direction) String() string { return strings.ToLower(string(d.name)) }

// isolated maps the address of each isolated pod to its chain.
func (d direction) isolated() nft.Set {
	return nft.Set{Name: "isolated-" + d.String(), Key: []nft.Field{d.subject}, Verdicts: true}
}

// Plan is the rules that enforce the document for subjects. It is empty while none of them is isolated.
func Plan(doc netpolicy.Document, subjects []Subject, clusterDNS netip.Addr) nft.Part {
	p := planner{doc: doc, clusterDNS: clusterDNS, declared: map[string]bool{}}
	byNamespace := map[string][]Subject{}
	for _, s := range subjects {
		byNamespace[s.Namespace] = append(byNamespace[s.Namespace], s)
	}
	applying := map[netip.Addr][]netpolicy.Policy{}
	for _, policy := range doc.Policies {
		pods := netpolicy.Selector(&policy.Pods)
		for _, s := range byNamespace[policy.Namespace] {
			if pods.Matches(labels.Set(s.Labels)) {
				applying[s.IP] = append(applying[s.IP], policy)
			}
		}
	}
	for _, s := range subjects {
		if policies := applying[s.IP]; len(policies) > 0 {
			p.isolate(s, ingress, policies)
			p.isolate(s, egress, policies)
		}
	}
	if len(p.part.Chains) == 0 {
		return nft.Part{}
	}

	// Each direction has its own hook, so that a packet accepted by one still meets the other.
	// What the node itself sends passes none of them.
	hook := func(name string, at *nftables.ChainHook, podLink nft.Term, d direction) nft.Chain {
		return nft.Chain{Name: name, Hook: nft.Filter(at, 0), Rules: []nft.Rule{
			{nft.Established(), nft.Accept()},
			{podLink, d.isolated().Dispatch()},
		}}
	}
	p.part.Sets = append(p.part.Sets, ingress.isolated(), egress.isolated())
	p.part.Chains = append(p.part.Chains,
		hook("policy-ingress", nftables.ChainHookForward, nft.To(link.PodPrefix), ingress),
		hook("policy-egress", nftables.ChainHookForward, nft.From(link.PodPrefix), egress),
		hook("policy-egress-to-host", nftables.ChainHookInput, nft.From(link.PodPrefix), egress))
	return p.part
}

type planner struct {
	part       nft.Part
	doc        netpolicy.Document
	clusterDNS netip.Addr
	declared   map[string]bool
}

func (p *planner) isolate(s Subject, d direction, policies []netpolicy.Policy) {
	isolated := false
	rules := []nft.Rule{{d.peer.Is(s.IP), nft.Accept()}} // a pod may always reach itself, also through a Service
	for _, policy := range policies {
		if !slices.Contains(policy.Isolates, d.name) {
			continue
		}
		isolated = true
		for _, rule := range policy.Rules {
			if rule.Direction != d.name {
				continue
			}
			peer := p.matchPeer(rule, d.peer)
			for _, port := range matchPorts(rule.Ports, s) {
				rules = append(rules, slices.Concat(peer, port, nft.Rule{nft.Accept()}))
			}
		}
	}
	if isolated {
		name := fmt.Sprintf("pod/%s/%s", s.IP, d)
		p.part.Chains = append(p.part.Chains, nft.Chain{Name: name, Rules: append(rules, nft.Rule{nft.Count(), nft.Drop()})})
		p.part.Elements = append(p.part.Elements, nft.Element{Set: d.isolated().Name, Key: nft.Key{}.Addr(s.IP), Goto: name})
	}
}

func (p *planner) matchPeer(rule netpolicy.Rule, field nft.Field) nft.Rule {
	switch {
	case rule.DNS:
		return nft.Rule{nft.OriginalDestination.Is(p.clusterDNS), nft.ToHost()}
	case rule.Block != nil:
		match := nft.Rule{field.In(rule.Block.Range)}
		for _, except := range rule.Block.Except {
			match = append(match, field.NotIn(except))
		}
		return match
	case rule.Group != "":
		set := nft.Set{Name: "peers/" + rule.Group, Key: []nft.Field{field}}
		if !p.declared[set.Name] {
			p.declared[set.Name] = true
			p.part.Sets = append(p.part.Sets, set)
			for _, addr := range p.doc.Groups[rule.Group] {
				p.part.Elements = append(p.part.Elements, nft.Element{Set: set.Name, Key: nft.Key{}.Addr(addr)})
			}
		}
		return nft.Rule{set.Holds()}
	}
	return nil
}

// matchPorts returns alternatives. There is none for a name that the pod does not define.
func matchPorts(ports []netpolicy.Port, s Subject) []nft.Rule {
	if len(ports) == 0 {
		return []nft.Rule{nil}
	}
	var matches []nft.Rule
	for _, port := range ports {
		if port.Name != "" {
			n, ok := inspect.NamedPort(s.Ports, port.Name, port.Protocol)
			if !ok {
				continue
			}
			port.First, port.Last = uint16(n), uint16(n)
		}
		match := nft.Rule{nft.IsProtocol(port.Protocol)}
		if port.First > 0 || port.Last < math.MaxUint16 {
			match = append(match, nft.Ports(port.First, port.Last))
		}
		matches = append(matches, match)
	}
	return matches
}
