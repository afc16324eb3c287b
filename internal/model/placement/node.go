package placement

import (
	"cmp"
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
)

// A node is a Node with the pods on it, and their sums.
type node struct {
	*corev1.Node // nil while only pods speak of it
	zone         string
	allocatable  amounts
	used         amounts
	load         load
	siblings     map[types.UID]int // pods by the UID of their controller
	pods         []*pod
	nominated    []*pod
}

// amounts keeps the usual resources out of its map, since each pod is held against a hundred nodes.
type amounts struct {
	cpu, memory, pods int64
	others            map[corev1.ResourceName]int64
}

func (a *amounts) of(name corev1.ResourceName) int64 {
	if amount := a.usual(name); amount != nil {
		return *amount
	}
	return a.others[name]
}

func (a *amounts) add(name corev1.ResourceName, more int64) {
	if amount := a.usual(name); amount != nil {
		*amount += more
		return
	}
	if a.others == nil {
		a.others = map[corev1.ResourceName]int64{}
	}
	a.others[name] += more
}

func (a *amounts) usual(name corev1.ResourceName) *int64 {
	switch name {
	case corev1.ResourceCPU:
		return &a.cpu
	case corev1.ResourceMemory:
		return &a.memory
	case corev1.ResourcePods:
		return &a.pods
	default:
		return nil
	}
}

// A load is CPU and memory as scoring sees them. A pod that requests nothing
// still weighs something, or all such pods would land on one node.
type load struct{ cpu, memory int64 }

func loadOf(p *pod) load {
	return load{cmp.Or(p.request(corev1.ResourceCPU), 100), cmp.Or(p.request(corev1.ResourceMemory), 200<<20)}
}

func newNode() *node {
	return &node{siblings: map[types.UID]int{}}
}

func (n *node) set(obj *corev1.Node) {
	n.Node = obj
	n.zone = obj.Labels[corev1.LabelTopologyZone]
	n.allocatable = amounts{}
	for name, quantity := range obj.Status.Allocatable {
		n.allocatable.add(name, amountOf(name, quantity))
	}
}

func (n *node) add(p *pod) {
	n.pods = append(n.pods, p)
	n.count(p, 1)
}

func (n *node) remove(p *pod) {
	n.pods = without(n.pods, p)
	n.count(p, -1)
}

func (n *node) count(p *pod, sign int64) {
	for _, r := range p.requests {
		n.used.add(r.resource, sign*r.amount)
	}
	l := loadOf(p)
	n.load.cpu += sign * l.cpu
	n.load.memory += sign * l.memory
	if owner := p.owner; owner != "" {
		n.siblings[owner] += int(sign)
		if n.siblings[owner] == 0 {
			delete(n.siblings, owner)
		}
	}
}

// amountOf saturates, so that an absurd request does not wrap around and fit.
func amountOf(name corev1.ResourceName, q resource.Quantity) int64 {
	switch {
	case name == corev1.ResourceCPU && q.CmpInt64(math.MaxInt64/1000) < 0:
		return q.MilliValue()
	case name != corev1.ResourceCPU && q.CmpInt64(math.MaxInt64) < 0:
		return q.Value()
	default:
		return math.MaxInt64
	}
}

func quantityOf(name corev1.ResourceName, amount int64) resource.Quantity {
	switch name {
	case corev1.ResourceCPU:
		return *resource.NewMilliQuantity(amount, resource.DecimalSI)
	case corev1.ResourceMemory, corev1.ResourceEphemeralStorage:
		return *resource.NewQuantity(amount, resource.BinarySI)
	default:
		return *resource.NewQuantity(amount, resource.DecimalSI)
	}
}
