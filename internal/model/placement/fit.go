package placement

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// The checks in this file need only the pod, the node and what is on it.

// Eligible returns why the pod is not meant for the node, whatever else is
// there: its selectors, and the NoSchedule and NoExecute taints.
func Eligible(pod *corev1.Pod, node *corev1.Node) []Reason {
	return append(selected(pod, nodeaffinity.GetRequiredNodeAffinity(pod), node),
		untolerated(pod, node, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute)...)
}

// Admit returns why a node must refuse a pod that was bound to it, given the
// pods that it has accepted. The pod itself and finished pods may be among them.
// A static pod is not held to taints: the caller passes over Tainted for it.
func Admit(pod *corev1.Pod, node *corev1.Node, accepted []*corev1.Pod) []Reason {
	n := newNode()
	n.set(node)
	for _, other := range accepted {
		if other.UID != pod.UID && !finished(other) {
			n.add(newPod(other))
		}
	}
	p := newPod(pod)
	return slices.Concat(
		room(p, n),
		selected(pod, nodeaffinity.GetRequiredNodeAffinity(pod), node),
		freePorts(p, n),
		untolerated(pod, node, corev1.TaintEffectNoExecute),
	)
}

// Rejection words a result of Admit as the status.reason and status.message of a refused pod.
func Rejection(r Reason) (reason, message string) {
	switch r := r.(type) {
	case Insufficient:
		return "OutOf" + string(r.Resource), fmt.Sprintf(
			"Pod was rejected: Node didn't have enough resource: %s, requested: %d, used: %d, capacity: %d",
			r.Resource, amountOf(r.Resource, r.Requested), amountOf(r.Resource, r.Used), amountOf(r.Resource, r.Allocatable))
	case PortTaken:
		reason = "NodePorts"
	case Tainted:
		reason = "TaintToleration"
	default:
		reason = "NodeAffinity"
	}
	return reason, fmt.Sprintf("Pod was rejected: Predicate %s failed: %s", reason, r.Message())
}

// Tolerates reports whether any of the tolerations covers the taint.
func Tolerates(tolerations []corev1.Toleration, taint *corev1.Taint) bool {
	// Whether the operators Lt and Gt may be used is for validation to say.
	return schedulinghelper.TolerationsTolerateTaint(klog.Logger{}, tolerations, taint, true)
}

func uncordoned(pod *corev1.Pod, node *corev1.Node) []Reason {
	if !node.Spec.Unschedulable ||
		Tolerates(pod.Spec.Tolerations, &corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}) {
		return nil
	}
	return []Reason{Cordoned{}}
}

func untolerated(pod *corev1.Pod, node *corev1.Node, effects ...corev1.TaintEffect) []Reason {
	var reasons []Reason
	for i := range node.Spec.Taints {
		if taint := &node.Spec.Taints[i]; slices.Contains(effects, taint.Effect) && !Tolerates(pod.Spec.Tolerations, taint) {
			reasons = append(reasons, Tainted{*taint})
		}
	}
	return reasons
}

func selected(pod *corev1.Pod, required nodeaffinity.RequiredNodeAffinity, node *corev1.Node) []Reason {
	if matches, _ := required.Match(node); matches { // a term that does not parse matches nothing
		return nil
	}
	var reason NotSelected
	for key, want := range pod.Spec.NodeSelector {
		if have, ok := node.Labels[key]; !ok || have != want {
			if reason.Labels == nil {
				reason.Labels = map[string]string{}
			}
			reason.Labels[key] = want
		}
	}
	if affinity := requiredNodeAffinity(pod); affinity != nil {
		if reason.Labels == nil || !nodeMatches(node, affinity) {
			reason.Affinity = affinity
		}
	}
	return []Reason{reason}
}

func nodeMatches(node *corev1.Node, selector *corev1.NodeSelector) bool {
	matches, _ := schedulinghelper.MatchNodeSelectorTerms(node, selector) // a term that does not parse matches nothing
	return matches
}

func requiredNodeAffinity(pod *corev1.Pod) *corev1.NodeSelector {
	if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil {
		return a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

func freePorts(p *pod, n *node) []Reason {
	var reasons []Reason
	for _, port := range p.ports {
		var holders []*pod
		for _, other := range n.pods {
			if slices.ContainsFunc(other.ports, port.Overlaps) {
				holders = append(holders, other)
			}
		}
		for _, holder := range objectsOf(holders) {
			reasons = append(reasons, PortTaken{port, holder})
		}
	}
	return reasons
}

func room(p *pod, n *node) []Reason {
	var reasons []Reason
	for _, r := range p.requests {
		if used, allocatable := n.used.of(r.resource), n.allocatable.of(r.resource); r.amount > allocatable-used {
			reasons = append(reasons, Insufficient{
				Resource:    r.resource,
				Requested:   quantityOf(r.resource, r.amount),
				Used:        quantityOf(r.resource, used),
				Allocatable: quantityOf(r.resource, allocatable),
			})
		}
	}
	return reasons
}
