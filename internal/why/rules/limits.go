package rules

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/yawl-dev/yawl/internal/why/fix"
)

var memoryUnits = &Rule{
	Name:    "memory-units",
	Doc:     "A memory limit is in thousandths of a byte or in bytes, where mebibytes were meant.",
	AtApply: true,
	check: onContainer(func(p *pass, c *container) {
		limit := c.Resources.Limits[corev1.ResourceMemory]
		if limit.Sign() <= 0 || limit.CmpInt64(mebibyte) >= 0 || c.running() {
			return
		}
		meant, unit := inMebibytes(limit)
		f := Finding{
			Summary: fmt.Sprintf("Container %s has the memory limit %s, which is %s. Nothing can start in that; %s was probably meant.", c.Name, &limit, unit, &meant),
			Fix: p.editContainer(c, fix.Advise("Write %s.", &meant), func(c *corev1.Container) {
				setAmount(&c.Resources.Limits, corev1.ResourceMemory, meant)
				if request, set := c.Resources.Requests[corev1.ResourceMemory]; set {
					c.Resources.Requests[corev1.ResourceMemory], _ = inMebibytes(request)
				}
			}),
		}
		if limits := p.defaulted(c.pod, corev1.ResourceMemory, "limit"); limits != nil {
			f.Evidence = []string{"that limit is the default of limitrange/" + limits.Name}
		}
		p.report(f)
	}),
}

func inMebibytes(amount resource.Quantity) (meant resource.Quantity, unit string) {
	meant, _ = resource.ParseQuantity(strings.TrimRight(amount.String(), "mkKi") + "Mi") // 0 for a number with an exponent
	if strings.HasSuffix(amount.String(), "m") {
		return meant, "in millibytes"
	}
	return meant, fmt.Sprintf("%d bytes", amount.Value())
}

var (
	quotaRefused    = lazily(`cpu\.(?:cfs_quota_us|max): invalid argument`)
	tooLittleMemory = lazily(`OOM-killed|memory limit too low`)
	heapSetting     = lazily(`-Xmx\d+\w?|--max-old-space-size=\d+`)
)

var cpuAboveCgroup = &Rule{
	Name: "cpu-limit-above-cgroup",
	Doc:  "A CPU limit is above the cap of the cgroup around the node, as with minikube in Docker. yawl's own nodes lower such a limit.",
	check: onContainer(func(p *pass, c *container) {
		limit, set := c.Resources.Limits[corev1.ResourceCPU]
		if !set || c.running() || !quotaRefused().MatchString(c.complaint+p.lastEvent(c.pod, "FailedCreatePodSandBox", "FailedCreatePodContainer")) {
			return
		}
		p.report(Finding{
			Summary: fmt.Sprintf("Container %s has a CPU limit of %s, which is above the cap on the enclosing parent cgroup of node %s, so the kernel refuses it.",
				c.Name, &limit, c.pod.Spec.NodeName),
			Evidence: []string{
				"the runtime's write to cpu.cfs_quota_us fails with: invalid argument",
				"a node in a container advertises all the CPUs of its host, whatever its own cap",
			},
			Fix: p.editContainer(c, fix.Advise("Remove or lower the CPU limit, or give the container that holds the node more CPUs."), func(c *corev1.Container) {
				delete(c.Resources.Limits, corev1.ResourceCPU)
			}),
		})
	}),
}

var outOfMemory = &Rule{
	Name: "out-of-memory",
	Doc:  "A container is killed at its memory limit, which may come from a LimitRange.",
	check: onContainer(func(p *pass, c *container) {
		if c.ended == nil || c.ended.Reason != "OOMKilled" && !tooLittleMemory().MatchString(c.ended.Message) {
			return
		}
		limit, set := c.Resources.Limits[corev1.ResourceMemory]
		if !set {
			p.report(Finding{
				Summary: fmt.Sprintf("Container %s was killed (OOMKilled) because node %s ran out of memory. It has no limit of its own.", c.Name, c.pod.Spec.NodeName),
				Fix:     fix.Advise("Request the memory that it needs, so that it gets a node with that much."),
			})
			return
		}
		more := resource.NewQuantity(max(2*limit.Value(), 128*mebibyte), resource.BinarySI)
		f := Finding{
			Summary:  fmt.Sprintf("Container %s was killed (OOMKilled) at its memory limit of %s.", c.Name, &limit),
			Evidence: []string{say("it is started with %s", heapSetting().FindString(settingsText(c.Container)))},
			Fix: p.editContainer(c, fix.Advise("Raise the memory limit, unless the program leaks."), func(c *corev1.Container) {
				setAmount(&c.Resources.Limits, corev1.ResourceMemory, *more)
			}),
		}
		if limits := p.defaulted(c.pod, corev1.ResourceMemory, "limit"); limits != nil {
			f.Via = via(limits)
			f.Summary += fmt.Sprintf(" Its own spec sets none: that is the default of LimitRange %s.", limits.Name)
		}
		for _, v := range c.pod.Spec.Volumes {
			if v.EmptyDir != nil && v.EmptyDir.Medium == corev1.StorageMediumMemory {
				f.Evidence = append(f.Evidence, fmt.Sprintf("files in the emptyDir %s, whose medium is Memory, count against the limit", v.Name))
			}
		}
		p.report(f)
	}),
}

var evicted = &Rule{
	Name: "pod-evicted",
	Doc:  "A node evicted or refused a pod, or its deadline passed.",
	check: on(func(p *pass, pod *corev1.Pod) {
		if !endedByNode(pod) || terminating(pod) {
			return
		}
		f := Finding{
			Summary:  fmt.Sprintf("Node %s ended the pod with %s.", pod.Spec.NodeName, pod.Status.Reason),
			Evidence: []string{pod.Status.Message},
			Fix:      fix.Advise("Mend what that message names, and create the pod again."),
		}
		switch message := pod.Status.Message; {
		case pod.Status.Reason == "DeadlineExceeded":
			f.Fix = fix.Advise("Raise or remove activeDeadlineSeconds, and create the pod again.")
		case strings.Contains(message, "EmptyDir") || strings.Contains(message, "ephemeral"):
			f.Fix = fix.Advise("Raise the sizeLimit or the ephemeral-storage limit, or write to a claim instead.")
		case pod.Status.Reason == "NodeAffinity" || pod.Status.Reason == "NodePorts" || strings.HasPrefix(pod.Status.Reason, "OutOf"):
			f.Fix = fix.Advise("Mend that, or remove nodeName so that the scheduler picks a node that suits.")
		}
		p.report(f)
	}),
}

func endedByNode(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != ""
}
