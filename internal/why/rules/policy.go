package rules

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/yawl-dev/yawl/internal/why/fix"
	"github.com/yawl-dev/yawl/internal/why/snapshot"
)

// A flow is traffic to a port of a pod. An end that is nil may be any pod.
type flow struct {
	from, to *corev1.Pod
	protocol corev1.Protocol
	port     int32
}

// blocking returns the policies that isolate a pod in one direction, if none of them lets the flow pass.
func (s *Scene) blocking(f flow, direction networkingv1.PolicyType) (isolating []*networkingv1.NetworkPolicy) {
	pod, other := f.to, f.from
	if direction == networkingv1.PolicyTypeEgress {
		pod, other = other, pod
	}
	if pod == nil || pod.Spec.HostNetwork {
		return nil
	}
	passes := func(peers []networkingv1.NetworkPolicyPeer, ports []networkingv1.NetworkPolicyPort) bool {
		return (len(ports) == 0 || slices.ContainsFunc(ports, f.uses)) &&
			(len(peers) == 0 || slices.ContainsFunc(peers, func(peer networkingv1.NetworkPolicyPeer) bool { return s.admits(peer, pod.Namespace, other) }))
	}
	for _, policy := range all[*networkingv1.NetworkPolicy](s, pod.Namespace) {
		if !slices.Contains(policy.Spec.PolicyTypes, direction) || !matches(&policy.Spec.PodSelector, pod.Labels) {
			continue
		}
		if direction == networkingv1.PolicyTypeIngress && slices.ContainsFunc(policy.Spec.Ingress, func(r networkingv1.NetworkPolicyIngressRule) bool { return passes(r.From, r.Ports) }) ||
			direction == networkingv1.PolicyTypeEgress && slices.ContainsFunc(policy.Spec.Egress, func(r networkingv1.NetworkPolicyEgressRule) bool { return passes(r.To, r.Ports) }) {
			return nil
		}
		isolating = append(isolating, policy)
	}
	return isolating
}

func (f flow) uses(p networkingv1.NetworkPolicyPort) bool {
	switch {
	case ptr.Deref(p.Protocol, corev1.ProtocolTCP) != f.protocol:
		return false
	case p.Port == nil || p.Port.Type == intstr.String && f.to == nil:
		return true
	case p.Port.Type == intstr.String:
		return namedPort(f.to, p.Port.StrVal, f.protocol) == f.port
	}
	return p.Port.IntVal <= f.port && f.port <= ptr.Deref(p.EndPort, p.Port.IntVal)
}

// admits errs on the side of yes.
func (s *Scene) admits(peer networkingv1.NetworkPolicyPeer, namespace string, pod *corev1.Pod) bool {
	if peer.IPBlock != nil || pod == nil {
		return true
	}
	inside := pod.Namespace == namespace
	if peer.NamespaceSelector != nil {
		ns := get[*corev1.Namespace](s, "", pod.Namespace)
		inside = ns == nil || matches(peer.NamespaceSelector, ns.Labels)
	}
	return inside && (peer.PodSelector == nil || matches(peer.PodSelector, pod.Labels))
}

// policyFinding says that policies block a flow, and offers the rule that lets it pass.
func policyFinding(policies []*networkingv1.NetworkPolicy, f flow, direction networkingv1.PolicyType, what string) Finding {
	ports := []networkingv1.NetworkPolicyPort{{Protocol: &f.protocol, Port: new(intstr.FromInt32(f.port))}}
	policy := policies[len(policies)-1]
	finding := Finding{
		Via:     via(policy),
		Summary: fmt.Sprintf("NetworkPolicy %s blocks %s: no %s rule allows it on port %d/%s.", list(names(policies)), what, direction, f.port, f.protocol),
		Fix: fix.Advise("If that traffic is wanted, allow it.").With(fix.Change(policy, func(policy *networkingv1.NetworkPolicy) {
			if direction == networkingv1.PolicyTypeEgress {
				policy.Spec.Egress = append(policy.Spec.Egress, networkingv1.NetworkPolicyEgressRule{Ports: ports})
				return
			}
			from := networkingv1.NetworkPolicyPeer{PodSelector: &metav1.LabelSelector{}}
			if f.from != nil {
				from.NamespaceSelector = metav1.SetAsLabelSelector(map[string]string{corev1.LabelMetadataName: f.from.Namespace})
			}
			policy.Spec.Ingress = append(policy.Spec.Ingress, networkingv1.NetworkPolicyIngressRule{Ports: ports, From: []networkingv1.NetworkPolicyPeer{from}})
		})),
	}
	for _, rule := range policy.Spec.Ingress {
		for _, peer := range where(rule.From, func(p networkingv1.NetworkPolicyPeer) bool { return p.PodSelector != nil }) {
			finding.Evidence = append(finding.Evidence, "it admits pods with "+metav1.FormatLabelSelector(peer.PodSelector))
		}
		for _, port := range where(rule.Ports, func(p networkingv1.NetworkPolicyPort) bool { return p.Port != nil }) {
			finding.Evidence = append(finding.Evidence, fmt.Sprintf("it admits port %s, which means a port of the pod and not of a Service", port.Port))
		}
	}
	if f.from != nil {
		finding.Evidence = append(finding.Evidence, "the caller has the labels "+orNone(showLabels(f.from.Labels)))
	}
	return finding
}

// flowsTo returns the traffic that a Service forwards, by one of its pods. port may be 0 for all.
func (s *Scene) flowsTo(service *corev1.Service, port int32, from *corev1.Pod) (flows []flow) {
	pods := s.selected(service.Namespace, service.Spec.Selector)
	for _, p := range service.Spec.Ports {
		if pods != nil && (port == 0 || port == p.Port) && targetOf(pods[0], p) != 0 {
			flows = append(flows, flow{from, pods[0], p.Protocol, targetOf(pods[0], p)})
		}
	}
	return flows
}

var policyBlocksPod = &Rule{
	Name: "policy-blocks-pod",
	Doc:  "A NetworkPolicy blocks a container's name lookups, or its calls to a Service.",
	check: onPeer(func(p *pass, c *container, peer peer) {
		const dns = 53
		flows := []flow{{from: c.pod, protocol: corev1.ProtocolUDP, port: dns}}
		if !peer.unresolved {
			flows = nil
		}
		if peer.service != nil {
			flows = append(flows, p.flowsTo(peer.service, peer.port, c.pod)...)
		}
		for _, f := range flows {
			for _, direction := range []networkingv1.PolicyType{networkingv1.PolicyTypeEgress, networkingv1.PolicyTypeIngress} {
				if policies := p.blocking(f, direction); policies != nil {
					what := "the pod's DNS lookups"
					if f.to != nil {
						what = "the pod's calls to Service " + peer.service.Name
					}
					finding := policyFinding(policies, f, direction, what)
					finding.Evidence = append(finding.Evidence, peer.evidence)
					p.report(finding)
					return
				}
			}
		}
	}),
}

var policyBlocksService = &Rule{
	Name: "policy-blocks-service",
	Doc:  "NetworkPolicies let nobody reach the port that a Service forwards to.",
	check: on(func(p *pass, service *corev1.Service) {
		if snapshot.Object(service) != p.Asked || p.Findings != nil {
			return
		}
		for _, f := range p.flowsTo(service, 0, nil) {
			if policies := p.blocking(f, networkingv1.PolicyTypeIngress); policies != nil {
				p.report(policyFinding(policies, f, networkingv1.PolicyTypeIngress, "all traffic to the pods of Service "+service.Name))
			}
		}
	}),
}
