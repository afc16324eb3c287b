package podspec

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/yawl-dev/yawl/internal/api/rules"
)

func validateScheduling(at rules.At, spec *corev1.PodSpec) {
	at.Child("nodeName").May(spec.NodeName, rules.DNSSubdomain)
	at.Child("nodeSelector").Labels(spec.NodeSelector)
	at.Child("priorityClassName").May(spec.PriorityClassName, rules.DNSSubdomain)
	if policy := spec.PreemptionPolicy; policy != nil {
		rules.NeedOneOf(at.Child("preemptionPolicy"), *policy, corev1.PreemptLowerPriority, corev1.PreemptNever)
	}
	rules.Each(at.Child("tolerations"), spec.Tolerations, rules.Toleration)
	gates := rules.Seen[string]{}
	rules.Each(at.Child("schedulingGates"), spec.SchedulingGates, func(at rules.At, gate *corev1.PodSchedulingGate) {
		at.Is(gate.Name, rules.LabelKey)
		gates.Once(at, gate.Name)
	})
	validateSpread(at.Child("topologySpreadConstraints"), spec.TopologySpreadConstraints)
	if spec.Affinity != nil {
		rules.IfSet(at.Child("affinity", "nodeAffinity"), spec.Affinity.NodeAffinity, validateNodeAffinity)
	}
	for name, affinity := range podAffinities(spec) {
		validatePodAffinity(at.Child("affinity", name), affinity)
	}
}

const (
	required  = "requiredDuringSchedulingIgnoredDuringExecution"
	preferred = "preferredDuringSchedulingIgnoredDuringExecution"
)

func validateNodeAffinity(at rules.At, a *corev1.NodeAffinity) {
	rules.IfSet(at.Child(required), a.RequiredDuringSchedulingIgnoredDuringExecution, rules.NodeSelector)
	rules.Each(at.Child(preferred), a.PreferredDuringSchedulingIgnoredDuringExecution, func(at rules.At, term *corev1.PreferredSchedulingTerm) {
		rules.Between(at.Child("weight"), term.Weight, 1, 100)
		rules.NodeSelectorTerm(at.Child("preference"), &term.Preference)
	})
}

func validatePodAffinity(at rules.At, a *corev1.PodAffinity) {
	rules.Each(at.Child(required), a.RequiredDuringSchedulingIgnoredDuringExecution, validateAffinityTerm)
	rules.Each(at.Child(preferred), a.PreferredDuringSchedulingIgnoredDuringExecution, func(at rules.At, term *corev1.WeightedPodAffinityTerm) {
		rules.Between(at.Child("weight"), term.Weight, 1, 100)
		validateAffinityTerm(at.Child("podAffinityTerm"), &term.PodAffinityTerm)
	})
}

func validateAffinityTerm(at rules.At, term *corev1.PodAffinityTerm) {
	at.Child("labelSelector").Selector(term.LabelSelector)
	at.Child("namespaceSelector").Selector(term.NamespaceSelector)
	for _, namespace := range term.Namespaces {
		at.Child("namespace").Is(namespace, rules.DNSLabel)
	}
	at.Child("topologyKey").Need(term.TopologyKey)
	at.Child("topologyKey").Is(term.TopologyKey, rules.LabelKey)
	validateLabelKeys(at, term.LabelSelector, term.MatchLabelKeys, term.MismatchLabelKeys)
}

// validateLabelKeys checks the keys whose values MergeLabelKeys takes from the pod.
func validateLabelKeys(at rules.At, selector *metav1.LabelSelector, match, mismatch []string) {
	list := func(at rules.At, keys []string) {
		if len(keys) > 0 && selector == nil {
			at.Forbidden("must not be specified when labelSelector is not set")
			return
		}
		rules.EachIs(at, keys, rules.LabelKey)
	}
	list(at.Child("matchLabelKeys"), match)
	list(at.Child("mismatchLabelKeys"), mismatch)
	if len(match) == 0 {
		return
	}

	// The merge itself puts each key in the selector once.
	selected, mismatched := map[string]int{}, sets.New(mismatch...)
	if selector != nil {
		for key := range selector.MatchLabels {
			selected[key]++
		}
		for _, r := range selector.MatchExpressions {
			selected[r.Key]++
		}
	}
	for i, key := range match {
		if selected[key] > 1 {
			at.Index(i).Invalid(key, "exists in both matchLabelKeys and labelSelector")
		}
		if mismatched.Has(key) {
			at.Child("matchLabelKeys").Index(i).Invalid(key, "exists in both matchLabelKeys and mismatchLabelKeys")
		}
	}
}

func validateSpread(at rules.At, constraints []corev1.TopologySpreadConstraint) {
	pair := func(c *corev1.TopologySpreadConstraint) string {
		return fmt.Sprintf("{%s, %s}", c.TopologyKey, c.WhenUnsatisfiable)
	}
	// Upstream blames all but the last of those that are alike.
	remaining := map[string]int{}
	for i := range constraints {
		remaining[pair(&constraints[i])]++
	}
	rules.Each(at, constraints, func(at rules.At, c *corev1.TopologySpreadConstraint) {
		rules.Positive(at.Child("maxSkew"), c.MaxSkew)
		at.Child("topologyKey").Need(c.TopologyKey)
		rules.OneOf(at.Child("whenUnsatisfiable"), c.WhenUnsatisfiable, corev1.DoNotSchedule, corev1.ScheduleAnyway)
		if remaining[pair(c)]--; remaining[pair(c)] > 0 {
			at.Child("{topologyKey, whenUnsatisfiable}").Duplicate(pair(c))
		}
		if c.MinDomains != nil {
			rules.Positive(at.Child("minDomains"), *c.MinDomains)
			if c.WhenUnsatisfiable != corev1.DoNotSchedule {
				at.Child("minDomains").Invalid(*c.MinDomains, "can only use minDomains if whenUnsatisfiable=DoNotSchedule, not "+string(c.WhenUnsatisfiable))
			}
		}
		rules.OneOfIfSet(at.Child("nodeAffinityPolicy"), c.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore)
		rules.OneOfIfSet(at.Child("nodeTaintsPolicy"), c.NodeTaintsPolicy, corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore)
		at.Child("labelSelector").Selector(c.LabelSelector)
		validateLabelKeys(at, c.LabelSelector, c.MatchLabelKeys, nil)
	})
}

// MergeLabelKeys adds a new pod's own values for matchLabelKeys and mismatchLabelKeys
// to the selectors beside them, so that the scheduler needs to read only those.
func MergeLabelKeys(pod *corev1.Pod) {
	merge := func(selector *metav1.LabelSelector, keys []string, operator metav1.LabelSelectorOperator) {
		for _, key := range keys {
			if value, set := pod.Labels[key]; set && selector != nil {
				selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}})
			}
		}
	}
	for _, term := range affinityTerms(nil, &pod.Spec) {
		merge(term.LabelSelector, term.MatchLabelKeys, metav1.LabelSelectorOpIn)
		merge(term.LabelSelector, term.MismatchLabelKeys, metav1.LabelSelectorOpNotIn)
	}
	for _, c := range pod.Spec.TopologySpreadConstraints {
		merge(c.LabelSelector, c.MatchLabelKeys, metav1.LabelSelectorOpIn)
	}
}
