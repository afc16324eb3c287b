package scheduling

import (
	"fmt"
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	nodeCount = 5
	zone      = "example.com/zone"
	gadget    = "example.com/gadget"
)

var namespaces = []string{"red", "blue"}

// dice draws nodes and pods from few enough values that they often collide.
type dice struct{ *rand.Rand }

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

func pick[T any](d dice, values ...T) T { return values[d.IntN(len(values))] }

func (d dice) amount(values ...string) resource.Quantity {
	return resource.MustParse(pick(d, values...))
}

func nodeName(i int) string { return fmt.Sprintf("node-%d", i) }

func (d dice) node(i int) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName(i), Labels: map[string]string{corev1.LabelHostname: nodeName(i)}}}
	if d.chance(85) {
		node.Labels[zone] = pick(d, "a", "b", "c")
	}
	if d.chance(60) {
		node.Labels["generation"] = pick(d, "1", "2", "3")
	}
	if d.chance(30) {
		node.Spec.Taints = []corev1.Taint{{Key: "dedicated", Value: pick(d, "x", "y"), Effect: pick(d, corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule)}}
	}
	if node.Spec.Unschedulable = d.chance(10); node.Spec.Unschedulable {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	node.Status.Allocatable = corev1.ResourceList{
		corev1.ResourceCPU: d.amount("1", "2", "4"), corev1.ResourceMemory: d.amount("1Gi", "4Gi"),
		corev1.ResourcePods: d.amount("2", "4", "110"), gadget: d.amount("0", "0", "2"),
	}
	node.Status.Capacity = node.Status.Allocatable
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastHeartbeatTime: metav1.Now()}}
	return node
}

func (d dice) pod(name string) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Namespace: pick(d, namespaces[0], namespaces[0], namespaces[1]),
			Labels: map[string]string{"app": pick(d, "web", "db", "cache"), "version": pick(d, "1", "2")},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{d.container("main")}, Affinity: d.affinity()},
	}
	spec := &pod.Spec
	for i := range d.IntN(3) {
		init := d.container(fmt.Sprint("init-", i))
		if d.chance(50) {
			init.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
		spec.InitContainers = append(spec.InitContainers, init)
	}
	if d.chance(10) {
		spec.RuntimeClassName = new("heavy")
	}
	if d.chance(15) {
		spec.NodeSelector = map[string]string{zone: pick(d, "a", "b")}
	}
	if d.chance(40) {
		spec.Tolerations = []corev1.Toleration{pick(d,
			corev1.Toleration{Key: "dedicated", Value: "x"},
			corev1.Toleration{Key: "dedicated", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
			corev1.Toleration{Operator: corev1.TolerationOpExists},
		)}
	}
	for _, key := range []string{zone, corev1.LabelHostname} {
		if d.chance(25) {
			spec.TopologySpreadConstraints = append(spec.TopologySpreadConstraints, d.spread(key))
		}
	}
	if d.chance(15) {
		claim := pick(d, "in-a", "in-a", "in-b", "exclusive", "exclusive", "missing", "immediate", "unserved")
		pod.Namespace = namespaces[0]
		spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim},
		}}}
	}
	return pod
}

func (d dice) container(name string) corev1.Container {
	c := corev1.Container{Name: name, Image: "none"}
	if d.chance(60) {
		c.Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: d.amount("0", "250m", "500m", "1"), corev1.ResourceMemory: d.amount("0", "256Mi", "1Gi")}
	}
	if d.chance(8) {
		c.Resources.Limits = corev1.ResourceList{gadget: d.amount("1", "2")}
	}
	// Each container has a port of its own, as one pod may not repeat any.
	if port := map[string]int32{"main": 80, "init-0": 81}[name]; port > 0 && d.chance(35) {
		c.Ports = []corev1.ContainerPort{{
			ContainerPort: port, HostPort: port, HostIP: pick(d, "", "", "127.0.0.1", "127.0.0.2"), Protocol: pick(d, corev1.ProtocolTCP, corev1.ProtocolTCP, corev1.ProtocolUDP),
		}}
	}
	return c
}

func (d dice) affinity() *corev1.Affinity {
	a := &corev1.Affinity{}
	if d.chance(25) {
		a.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: some(d, d.nodeTerm)}}
	}
	if d.chance(20) {
		a.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: some(d, d.podTerm)}
	}
	if d.chance(20) {
		a.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: some(d, d.podTerm)}
	}
	return a
}

func some[T any](d dice, draw func() T) []T {
	if d.chance(30) {
		return []T{draw(), draw()}
	}
	return []T{draw()}
}

func (d dice) nodeTerm() corev1.NodeSelectorTerm {
	type requirement = corev1.NodeSelectorRequirement
	if d.chance(25) {
		return corev1.NodeSelectorTerm{MatchFields: []requirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{nodeName(d.IntN(nodeCount))}}}}
	}
	return corev1.NodeSelectorTerm{MatchExpressions: []requirement{pick(d,
		requirement{Key: zone, Operator: corev1.NodeSelectorOpIn, Values: []string{"a", "c"}},
		requirement{Key: zone, Operator: corev1.NodeSelectorOpNotIn, Values: []string{"a"}},
		requirement{Key: "generation", Operator: corev1.NodeSelectorOpGt, Values: []string{"1"}},
		requirement{Key: "generation", Operator: corev1.NodeSelectorOpDoesNotExist},
	)}}
}

func (d dice) selector() *metav1.LabelSelector {
	switch app := pick(d, "web", "db", "cache"); {
	case d.chance(5):
		return nil
	case d.chance(10):
		return &metav1.LabelSelector{}
	case d.chance(30):
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: metav1.LabelSelectorOpNotIn, Values: []string{app}}}}
	default:
		return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
	}
}

func (d dice) podTerm() corev1.PodAffinityTerm {
	term := corev1.PodAffinityTerm{TopologyKey: pick(d, zone, corev1.LabelHostname), LabelSelector: d.selector()}
	if d.chance(20) {
		term.Namespaces = []string{pick(d, namespaces...)}
	}
	if d.chance(20) {
		term.NamespaceSelector = pick(d, &metav1.LabelSelector{}, &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespaces[1]}})
	}
	if term.LabelSelector != nil && d.chance(20) {
		term.MatchLabelKeys = []string{"version"}
	}
	return term
}

func (d dice) spread(key string) corev1.TopologySpreadConstraint {
	policy := func() *corev1.NodeInclusionPolicy {
		return pick(d, nil, new(corev1.NodeInclusionPolicyHonor), new(corev1.NodeInclusionPolicyIgnore))
	}
	c := corev1.TopologySpreadConstraint{
		TopologyKey: key, MaxSkew: pick[int32](d, 1, 1, 2), LabelSelector: d.selector(),
		WhenUnsatisfiable:  pick(d, corev1.DoNotSchedule, corev1.DoNotSchedule, corev1.ScheduleAnyway),
		NodeAffinityPolicy: policy(), NodeTaintsPolicy: policy(),
	}
	if c.WhenUnsatisfiable == corev1.DoNotSchedule && d.chance(25) {
		c.MinDomains = new(int32(4))
	}
	if c.LabelSelector != nil && d.chance(20) {
		c.MatchLabelKeys = []string{"version"}
	}
	return c
}
