package placement

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// A measure rates a node. Higher is better.
type measure func(*node) float64

// criteria have upstream's weights.
var criteria = []struct {
	weight float64
	// relative stretches the ratings so that the worst node has 0 and the best 1.
	// The other criteria are between 0 and 1 as they are.
	relative bool
	// prepare returns nil if the criterion has nothing to say about the pod.
	prepare func(*Trial) measure
}{
	{3, true, (*Trial).bySoftTaints},
	{2, true, (*Trial).byNodePreference},
	{2, true, (*Trial).byPodPreference},
	{2, true, (*Trial).bySpread},
	{1, false, (*Trial).byFreeRoom},
	{1, false, (*Trial).byBalance},
}

// best returns the highest rated node, and the first of equals.
func (t *Trial) best(nodes []*node) *node {
	if len(nodes) == 1 {
		return nodes[0]
	}
	totals, ratings := make([]float64, len(nodes)), make([]float64, len(nodes))
	for _, c := range criteria {
		rate := c.prepare(t)
		if rate == nil {
			continue
		}
		for i, n := range nodes {
			ratings[i] = rate(n)
		}
		low, high := 0.0, 1.0
		if c.relative {
			low, high = slices.Min(ratings), slices.Max(ratings)
		}
		if low == high {
			continue
		}
		for i, rating := range ratings {
			totals[i] += c.weight * (rating - low) / (high - low)
		}
	}
	return nodes[slices.Index(totals, slices.Max(totals))]
}

// hasPreferences reports whether the pod's author said which of the fitting nodes are better.
func (t *Trial) hasPreferences() bool {
	return len(t.preferredNodes()) > 0 || len(t.pod.preferences) > 0 ||
		len(t.pod.Spec.TopologySpreadConstraints) > len(t.hardSpread)
}

func (t *Trial) preferredNodes() []corev1.PreferredSchedulingTerm {
	if a := t.pod.Spec.Affinity; a != nil && a.NodeAffinity != nil {
		return a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

func (t *Trial) bySoftTaints() measure {
	return func(n *node) float64 {
		return -float64(len(untolerated(t.pod.Pod, n.Node, corev1.TaintEffectPreferNoSchedule)))
	}
}

func (t *Trial) byNodePreference() measure {
	preferred := t.preferredNodes()
	terms, err := nodeaffinity.NewPreferredSchedulingTerms(preferred)
	if err != nil || len(preferred) == 0 {
		return nil
	}
	return func(n *node) float64 { return float64(terms.Score(n.Node)) }
}

// byPodPreference weighs both whom the pod wants near, and who wants the pod near.
func (t *Trial) byPodPreference() measure {
	weights := map[Domain]int{}
	var keys []string
	weigh := func(term *term, subject *pod, where *node) {
		if d, ok := domainOf(where, term.source.TopologyKey); ok && t.cluster.matches(term, subject) {
			weights[d] += term.weight
			if !slices.Contains(keys, d.Key) {
				keys = append(keys, d.Key)
			}
		}
	}
	for i := range t.pod.preferences {
		term := &t.pod.preferences[i]
		for other := range t.cluster.candidates(term.selector) {
			weigh(term, other, other.node)
		}
	}
	for other := range t.cluster.interestedIn(t.pod) {
		for _, term := range slices.Concat(other.preferences, other.affinity) {
			weigh(&term, t.pod, other.node)
		}
	}
	return func(n *node) (sum float64) {
		for _, key := range keys {
			if d, ok := domainOf(n, key); ok {
				sum += float64(weights[d])
			}
		}
		return sum
	}
}

// bySpread follows the pod's ScheduleAnyway constraints. A pod with no
// constraints at all keeps away from the others of its controller.
func (t *Trial) bySpread() measure {
	if len(t.pod.Spec.TopologySpreadConstraints) == 0 {
		return t.bySiblings()
	}
	spreads := t.spreads(corev1.ScheduleAnyway)
	var worst float64
	for _, s := range spreads {
		most := 0
		for _, count := range s.counts {
			most = max(most, count)
		}
		worst -= float64(most + 1)
	}
	return func(n *node) (sum float64) {
		if !hasTopology(n, spreads) {
			return worst
		}
		for _, s := range spreads {
			sum -= float64(s.counts[n.Labels[s.source.TopologyKey]])
		}
		return sum
	}
}

func (t *Trial) bySiblings() measure {
	owner := t.pod.owner
	if owner == "" {
		return nil
	}
	var inZone map[string]int // counted only in a cluster that has zones
	return func(n *node) float64 {
		if n.zone == "" {
			return -float64(n.siblings[owner])
		}
		if inZone == nil {
			inZone = map[string]int{}
			for _, other := range t.cluster.nodes {
				if count := other.siblings[owner]; count > 0 {
					inZone[other.zone] += count
				}
			}
		}
		return -float64(n.siblings[owner] + inZone[n.zone])
	}
}

func (t *Trial) byFreeRoom() measure {
	own := loadOf(t.pod)
	return func(n *node) float64 {
		return 1 - (share(n, corev1.ResourceCPU, n.load.cpu+own.cpu)+share(n, corev1.ResourceMemory, n.load.memory+own.memory))/2
	}
}

// byBalance favours a node that would have used as much of its CPU as of its memory.
func (t *Trial) byBalance() measure {
	const cpu, memory = corev1.ResourceCPU, corev1.ResourceMemory
	ownCPU, ownMemory := t.pod.request(cpu), t.pod.request(memory)
	if ownCPU+ownMemory == 0 {
		return nil
	}
	return func(n *node) float64 {
		return 1 - math.Abs(share(n, cpu, n.used.cpu+ownCPU)-share(n, memory, n.used.memory+ownMemory))/2
	}
}

func share(n *node, resource corev1.ResourceName, amount int64) float64 {
	return min(1, float64(amount)/float64(max(1, n.allocatable.of(resource))))
}
