//go:build linux

package cgroup

import (
	"path"
	"slices"

	specs "github.com/opencontainers/runtime-spec/specs-go"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/resource"
)

const (
	// period is the time, in microseconds, over which a CPU limit is enforced.
	period = 100_000

	// The kernel's bounds.
	minQuota             = 1000
	minShares, maxShares = 2, 1 << 18
	maxWeight            = 10_000

	// maxMilliCPU is beyond any machine, and keeps the arithmetic below from overflowing.
	maxMilliCPU = 1 << 24
)

// Limits are what a pod or a container gets. A zero limit is none.
type Limits struct {
	// RequestMilliCPU sets the group's share of a busy machine.
	RequestMilliCPU int64
	MilliCPU        int64
	Memory          int64
}

// ContainerLimits are a container's own, or else its pod's. The CPU limit is
// lowered to the cap on the node's cgroup, since v1 would refuse it and v2 could not keep it.
func (r *Root) ContainerLimits(pod *corev1.Pod, container *corev1.Container) (limits Limits, lowered bool) {
	limits = limitsOf(container.Resources.Requests, container.Resources.Limits)
	if pod.Spec.Resources != nil {
		shared := limitsOf(nil, pod.Spec.Resources.Limits)
		if limits.MilliCPU == 0 {
			limits.MilliCPU = shared.MilliCPU
		}
		if limits.Memory == 0 {
			limits.Memory = shared.Memory
		}
	}
	asked := limits.MilliCPU
	limits.MilliCPU = r.size.milliCPU.apply(asked)
	return limits, limits.MilliCPU < asked
}

// PodLimits bound a pod's containers together. One container without a limit leaves the pod without it.
func (r *Root) PodLimits(pod *corev1.Pod) Limits {
	sums := resource.PodLimits(pod, resource.PodResourcesOptions{})
	for name := range sums {
		if pod.Spec.Resources != nil && !pod.Spec.Resources.Limits.Name(name, "").IsZero() {
			continue
		}
		unlimited := func(c corev1.Container) bool { return c.Resources.Limits.Name(name, "").IsZero() }
		if slices.ContainsFunc(pod.Spec.Containers, unlimited) || slices.ContainsFunc(pod.Spec.InitContainers, unlimited) {
			delete(sums, name)
		}
	}
	limits := limitsOf(resource.PodRequests(pod, resource.PodResourcesOptions{}), sums)
	limits.MilliCPU = r.size.milliCPU.apply(limits.MilliCPU)
	return limits
}

func limitsOf(requests, limits corev1.ResourceList) Limits {
	milliCPU := func(list corev1.ResourceList) int64 {
		if list.Cpu().CmpInt64(maxMilliCPU/1000) > 0 {
			return maxMilliCPU
		}
		return list.Cpu().MilliValue()
	}
	return Limits{RequestMilliCPU: milliCPU(requests), MilliCPU: milliCPU(limits), Memory: max(0, limits.Memory().Value())}
}

// Resources puts limits as an OCI runtime wants them. As upstream, a container
// gets no swap, and on v2 the kernel kills all of its processes if it kills one.
func (r *Root) Resources(limits Limits) *specs.LinuxResources {
	resources := &specs.LinuxResources{CPU: &specs.LinuxCPU{Shares: new(uint64(limits.shares())), Period: new(uint64(period))}}
	if quota := limits.quota(); quota > 0 {
		resources.CPU.Quota = &quota
	}
	swapFile := "memory.memsw.limit_in_bytes"
	if r.Unified() {
		swapFile = "memory.swap.max"
		resources.Unified = map[string]string{"memory.oom.group": "1"}
	}
	swapIsCounted := exists(path.Join(r.group.dir("memory"), swapFile))
	if limits.Memory > 0 {
		resources.Memory = &specs.LinuxMemory{Limit: &limits.Memory}
		if swapIsCounted {
			resources.Memory.Swap = &limits.Memory // memory and swap together
		}
	} else if swapIsCounted && r.Unified() {
		resources.Unified[swapFile] = "0"
	}
	return resources
}

func (l Limits) quota() int64 {
	if l.MilliCPU == 0 {
		return 0
	}
	return max(l.MilliCPU*period/1000, minQuota)
}

func (l Limits) shares() int64 { return min(max(l.RequestMilliCPU*1024/1000, minShares), maxShares) }

// weight maps the range of v1's shares onto that of v2's weights.
func (l Limits) weight() int64 { return 1 + (l.shares()-minShares)*(maxWeight-1)/(maxShares-minShares) }
