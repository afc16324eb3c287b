package rules

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/yawl-dev/yawl/internal/why/fix"
	"github.com/yawl-dev/yawl/internal/why/snapshot"
)

const uninitialized = "node.cloudprovider.kubernetes.io/uninitialized"

func nodeCondition(node *corev1.Node, name corev1.NodeConditionType) corev1.NodeCondition {
	return find(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == name })
}

// nodeReady gives a node with no conditions the benefit of the doubt.
func nodeReady(node *corev1.Node) bool {
	return cmp.Or(nodeCondition(node, corev1.NodeReady).Status, corev1.ConditionTrue) == corev1.ConditionTrue
}

func internalIP(node *corev1.Node) string {
	return find(node.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Type == corev1.NodeInternalIP }).Address
}

func showCondition(c corev1.NodeCondition) string {
	return say("%s is %s", string(c.Type), string(c.Status)) + say(" (%s)", c.Reason) + say(": %s", c.Message)
}

var nodeWithoutAddress = &Rule{
	Name: "node-without-address",
	Doc:  "A node has lost its InternalIP, or waits for a cloud controller to give it one.",
	check: on(func(p *pass, node *corev1.Node) {
		waits := slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == uninitialized })
		reachable := slices.ContainsFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool {
			return a.Type == corev1.NodeInternalIP || a.Type == corev1.NodeExternalIP
		})
		f := Finding{Evidence: []string{say("its providerID is %s, so its addresses come from the cloud", node.Spec.ProviderID)}}
		switch {
		case waits && p.age(node) >= prompt:
			f.Summary = fmt.Sprintf("Node %s has the taint %s, which no cloud controller has removed.", node.Name, uninitialized)
			f.Fix = fix.Advise("Start the cloud controller manager, or run the node without --cloud-provider external.")
		case !reachable && node.Status.Addresses != nil && !snapshot.Simulated(node):
			f.Summary = fmt.Sprintf("Node %s has no InternalIP, so the API server cannot reach it, and its pods on the host network have no address.", node.Name)
			f.Evidence = append(f.Evidence, "its addresses are "+list(each(node.Status.Addresses, func(a corev1.NodeAddress) string { return string(a.Type) + " " + a.Address })),
				showCondition(nodeCondition(node, corev1.NodeReady)))
			f.Fix = fix.Advise("Start its kubelet with --node-ip, so that it needs no cloud to know its address. Then check the cloud controller and its API.")
		default:
			return
		}
		p.report(f)
	}),
}

var nodeNotReady = &Rule{
	Name: "node-not-ready",
	Doc:  "A node has stopped reporting, or says that it is not ready.",
	check: on(func(p *pass, node *corev1.Node) {
		condition := nodeCondition(node, corev1.NodeReady)
		if p.Findings != nil || planned(node) || nodeReady(node) && (condition.Status != "" || p.age(node) < slow || p.Offline) {
			return
		}
		f := Finding{
			Summary:  fmt.Sprintf("Node %s has stopped reporting, so it is NotReady, and its pods can neither start nor be removed.", node.Name),
			Evidence: []string{showCondition(condition)},
			Fix:      fix.Advise("Check that the machine is up, and that its kubelet or yawl runs and reaches the API. If it is gone for good, delete the Node."),
		}
		if condition.Status == corev1.ConditionFalse {
			f.Summary, f.Fix = fmt.Sprintf("Node %s says that it is NotReady.", node.Name), fix.Advise("Mend what it names, or read the log of its kubelet or yawl.")
			if noNetwork().MatchString(condition.Message) {
				f.Fix = fix.Advise("Install a CNI network plugin, or mend its pods.")
			}
		}
		p.report(f)
	}),
}

var noNetwork = lazily(`(?i)NetworkPluginNotReady|cni `)

var nodeUnderPressure = &Rule{
	Name: "node-under-pressure",
	Doc:  "A node is short of memory, disk or process ids, or has no network.",
	check: on(func(p *pass, node *corev1.Node) {
		for _, c := range node.Status.Conditions {
			advice := map[corev1.NodeConditionType]string{
				corev1.NodeMemoryPressure:     "Free memory on it, and give its pods requests and limits.",
				corev1.NodeDiskPressure:       "Free disk space on it, such as unused images and logs.",
				corev1.NodePIDPressure:        "Find the pod on it that leaks processes.",
				corev1.NodeNetworkUnavailable: "Mend the network plugin or the routes of the cloud.",
			}[c.Type]
			if advice != "" && c.Status == corev1.ConditionTrue {
				p.report(Finding{
					Summary:  fmt.Sprintf("Node %s has %s, so it refuses new pods and may evict those that it has.", node.Name, c.Type),
					Evidence: []string{showCondition(c)}, Fix: fix.Advise("%s", advice),
				})
			}
		}
	}),
}

type budget = policyv1.PodDisruptionBudget

func (s *Scene) covered(b *budget) []*corev1.Pod {
	return where(s.podsIn(b.Namespace), func(pod *corev1.Pod) bool { return matches(b.Spec.Selector, pod.Labels) })
}

// draining returns a pod of a budget that a drain has yet to evict, or nil.
func (s *Scene) draining(b *budget, node *corev1.Node) *corev1.Pod {
	return find(s.covered(b), func(pod *corev1.Pod) bool {
		on := get[*corev1.Node](s, "", pod.Spec.NodeName)
		return on != nil && on.Spec.Unschedulable && (node == nil || on == node) && !leaving(pod)
	})
}

func (p *pass) followDrain(node *corev1.Node) {
	// For a pod that waits for the node, the cordon is the cause. The budget is that for whoever drains.
	if node.Spec.Unschedulable && (p.Asked == nil || p.Asked == snapshot.Object(node)) {
		waitFor(p, where(all[*budget](p.Scene, ""), func(b *budget) bool { return p.draining(b, node) != nil })...)
		waitFor(p, where(p.podsOn(node.Name), leaving)...)
	}
}

func (p *pass) followBudget(b *budget) {
	if b.Status.DisruptionsAllowed == 0 && !planned(b) && (p.Asked == snapshot.Object(b) || p.draining(b, nil) != nil) {
		// A pod that has no node may wait for this very drain, which drainBlocked says.
		waitFor(p, where(p.covered(b), func(pod *corev1.Pod) bool { return !ready(pod) && pod.Spec.NodeName != "" })...)
	}
}

var drainBlocked = &Rule{
	Name: "drain-blocked",
	Doc:  "A drain cannot evict a pod: its budget allows no disruption, waits for a pod that has nowhere to go, or overlaps with another.",
	check: on(func(p *pass, b *budget) {
		pod := p.draining(b, nil)
		if pod == nil && p.Asked == snapshot.Object(b) {
			pod = find(p.covered(b), ready)
		}
		if pod == nil || planned(b) || b.Status.ObservedGeneration < b.Generation {
			return
		}
		if both := where(all[*budget](p.Scene, b.Namespace), func(other *budget) bool { return matches(other.Spec.Selector, pod.Labels) }); len(both) > 1 {
			p.report(Finding{
				Via:     via(pod),
				Summary: fmt.Sprintf("Pod %s has more than one PodDisruptionBudget (%s), and such a pod can never be evicted.", pod.Name, list(names(both))),
				Fix:     fix.Advise("Delete all but one, or narrow their selectors."),
			})
			return
		}
		if b.Status.DisruptionsAllowed > 0 {
			return
		}
		setting := say("minAvailable %s", showCount(b.Spec.MinAvailable)) + say("maxUnavailable %s", showCount(b.Spec.MaxUnavailable))
		f := Finding{
			Summary: fmt.Sprintf("PodDisruptionBudget %s has %s for %d pods, so it never lets a drain of node %s evict pod %s.",
				b.Name, setting, b.Status.ExpectedPods, pod.Spec.NodeName, pod.Name),
			Evidence: []string{fmt.Sprintf("%d pods of %s are healthy, and it wants %d", b.Status.CurrentHealthy, ref(p.Top(pod)), b.Status.DesiredHealthy)},
			Fix: fix.Advise("Run more replicas, or allow one to be away with maxUnavailable 1.").With(fix.Change(b, func(b *budget) {
				b.Spec.MinAvailable, b.Spec.MaxUnavailable = nil, new(intstr.FromInt32(1))
			})),
		}
		if b.Status.DesiredHealthy < b.Status.ExpectedPods {
			homeless := find(p.covered(b), func(pod *corev1.Pod) bool {
				return podCondition(pod, corev1.PodScheduled).Status == corev1.ConditionFalse
			})
			if homeless == nil {
				return // it waits for pods that are starting or broken
			}
			f.Via = via(homeless)
			f.Summary = fmt.Sprintf("Deadlock: PodDisruptionBudget %s (%s) keeps pod %s on node %s until pod %s is ready, and no other node takes that.",
				b.Name, setting, pod.Name, pod.Spec.NodeName, homeless.Name)
			f.Evidence = append(f.Evidence, podCondition(homeless, corev1.PodScheduled).Message)
			f.Fix = fix.Advise("Add a node, or uncordon this one. To drain at the price of downtime, delete the budget or use --disable-eviction.")
		}
		p.report(f)
	}),
}

func showCount(count *intstr.IntOrString) string {
	if count == nil {
		return ""
	}
	return count.String()
}

var budgetSelector = &Rule{
	Name: "budget-selector",
	Doc:  "A PodDisruptionBudget protects nothing, because its selector just misses the pods.",
	check: on(func(p *pass, b *budget) {
		if b.Spec.Selector == nil || p.covered(b) != nil {
			return
		}
		if near, mended := p.nearestPod(b.Namespace, b.Spec.Selector.MatchLabels, nil); near != nil {
			p.report(Finding{
				Likely:  true,
				Summary: fmt.Sprintf("It selects %s, but the nearest pods, of %s, have %s.", metav1.FormatLabelSelector(b.Spec.Selector), ref(p.Top(near)), showLabels(mended)),
				Fix:     fix.Advise("Select %s.", showLabels(mended)).With(fix.Change(b, func(b *budget) { b.Spec.Selector.MatchLabels = mended })),
			})
		}
	}),
}

var nodeCordoned = &Rule{
	Name: "node-cordoned",
	Doc:  "A node is marked unschedulable, as after a drain.",
	check: on(func(p *pass, node *corev1.Node) {
		if node.Spec.Unschedulable {
			p.report(Finding{
				Shallow: true, Summary: fmt.Sprintf("Node %s is cordoned (SchedulingDisabled), so it takes no new pods.", node.Name),
				Fix: fix.Advise("Uncordon it, if its maintenance is over.").On(node, "uncordon"),
			})
		}
	}),
}
