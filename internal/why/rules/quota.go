package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/yawl-dev/yawl/internal/why/fix"
	"github.com/yawl-dev/yawl/internal/why/snapshot"
)

// parseAmounts reads "cpu=1,pods=2".
func parseAmounts(text string) corev1.ResourceList {
	amounts := corev1.ResourceList{}
	for pair := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(pair, "=")
		if amount, err := resource.ParseQuantity(value); err == nil {
			amounts[corev1.ResourceName(name)] = amount
		}
	}
	return amounts
}

// within reports whether a quota allows the request on top of what is used, which may be nil.
func within(quota *corev1.ResourceQuota, requested, used corev1.ResourceList) bool {
	for name, amount := range requested.DeepCopy() {
		amount.Add(used[name])
		if hard, limited := quota.Spec.Hard[name]; limited && amount.Cmp(hard) > 0 {
			return false
		}
	}
	return true
}

var quotaExceeded = &Rule{
	Name: "quota-exceeded",
	Doc:  "A ResourceQuota has no room for a pod or claim. It may be held by the old pods of a rollout, or by finished pods.",
	check: onRefusal(`exceeded quota: ([\w.-]+), requested: (\S+), used: (\S+), limited: (\S+)`, func(p *pass, workload snapshot.Object, m []string) {
		namespace, name, requested := workload.GetNamespace(), m[1], parseAmounts(m[2])
		quota := get[*corev1.ResourceQuota](p.Scene, namespace, name)
		amounts := fmt.Sprintf("resourcequota/%s allows %s, and %s is in use", name, m[4], m[3])
		if lacks[*corev1.ResourceQuota](p.Scene, namespace, name) || quota != nil && within(quota, requested, quota.Status.Used) {
			return // until the controller's next try
		}
		done := where(all[*corev1.Pod](p.Scene, namespace), finished)
		if _, counted := requested["count/pods"]; counted && done != nil {
			p.report(Finding{
				Via:      via(done[0]),
				Summary:  fmt.Sprintf("Finished pods use up count/pods in ResourceQuota %s: %s.", name, list(names(done))),
				Evidence: []string{amounts},
				Fix:      fix.Advise("Delete the finished pods.").Run(namespace, "delete", "pods", "--field-selector", "status.phase="+string(done[0].Status.Phase)),
			})
			return
		}
		if set, ok := workload.(*appsv1.ReplicaSet); ok {
			if st := p.stallOf(set); st != nil && (quota == nil || within(quota, requested, nil)) {
				p.report(st.finding(st.old[0], fmt.Sprintf("%s of ResourceQuota %s", m[2], name), amounts))
				return
			}
		}
		f := Finding{
			Via:      viaAbsent[*corev1.ResourceQuota](namespace, name),
			Summary:  fmt.Sprintf("ResourceQuota %s has no room for another pod of %s, which needs %s.", name, ref(p.Top(workload)), m[2]),
			Evidence: append([]string{amounts}, p.defaultsFor(p.podOf(workload))...),
			Fix:      fix.Advise("Ask for less, remove other pods, or raise the quota."),
		}
		if quota != nil {
			want, _ := replicas(workload)
			missing := max(int64(want)-int64(len(children[*corev1.Pod](p.Scene, workload))), 1)
			f.Fix = f.Fix.With(fix.Change(quota, func(q *corev1.ResourceQuota) {
				for name, amount := range requested.DeepCopy() {
					if _, limited := q.Spec.Hard[name]; limited {
						amount.Mul(missing)
						amount.Add(q.Status.Used[name])
						q.Spec.Hard[name] = amount
					}
				}
			}))
		}
		p.report(f)
	}),
}

func has(amounts corev1.ResourceList, name corev1.ResourceName) bool {
	_, set := amounts[name]
	return set
}

func setAmount(amounts *corev1.ResourceList, name corev1.ResourceName, amount resource.Quantity) {
	if *amounts == nil {
		*amounts = corev1.ResourceList{}
	}
	(*amounts)[name] = amount
}

// modestAmount is a request to start from, where there is nothing to go by.
func modestAmount(name corev1.ResourceName) resource.Quantity {
	if name == corev1.ResourceCPU {
		return resource.MustParse("100m")
	}
	return resource.MustParse("128Mi")
}

// defaultsFor says which amounts the namespace's LimitRanges fill in for a pod that has yet to be made.
func (s *Scene) defaultsFor(pod *corev1.Pod) (evidence []string) {
	for _, limits := range all[*corev1.LimitRange](s, pod.Namespace) {
		for _, item := range limits.Spec.Limits {
			if slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return len(c.Resources.Limits) < len(item.DefaultRequest) }) {
				evidence = append(evidence, fmt.Sprintf("limitrange/%s defaults requests to %s", limits.Name, showAmounts(item.DefaultRequest))+
					say(" and limits to %s", showAmounts(item.Default)))
			}
		}
	}
	return evidence
}

var quotaNeedsAmounts = &Rule{
	Name: "quota-needs-amounts",
	Doc:  "A ResourceQuota limits CPU or memory, so it refuses containers that state no amount.",
	check: onRefusal(`failed quota: ([\w.-]+): must specify (.*)`, func(p *pass, workload snapshot.Object, m []string) {
		if lacks[*corev1.ResourceQuota](p.Scene, workload.GetNamespace(), m[1]) {
			return
		}
		advice := fix.Advise("Set those in the resources of each container, or add a LimitRange with defaults. Adjust the amounts here.")
		p.report(Finding{
			Summary: fmt.Sprintf("ResourceQuota %s refuses pods that do not state %s.", m[1], strings.ReplaceAll(m[2], " for: ", " for container ")),
			Fix: p.editSpec(p.podOf(workload), advice, func(spec *corev1.PodSpec) {
				for _, c := range specContainers(spec) {
					for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
						amount, requested := c.Resources.Requests[name]
						if !requested {
							amount = modestAmount(name)
						}
						if limited := has(c.Resources.Limits, name); !limited && strings.Contains(m[2], "limits."+string(name)) {
							setAmount(&c.Resources.Limits, name, amount)
						} else if !limited && strings.Contains(m[2], string(name)) {
							setAmount(&c.Resources.Requests, name, amount)
						}
					}
				}
			}),
		})
	}),
}

var limitRangeViolated = &Rule{
	Name: "limitrange-violated",
	Doc:  "A LimitRange refuses a pod's amounts, or gives it a default limit below its own request.",
	check: onRefusal(`(?:m(?:ax|in)imum (\S+) usage per|(\S+) max limit to request ratio|must be less than or equal to (\S+) limit).*`, func(p *pass, workload snapshot.Object, m []string) {
		name := corev1.ResourceName(cmp.Or(m[1], m[2], m[3]))
		limits := find(all[*corev1.LimitRange](p.Scene, workload.GetNamespace()), func(r *corev1.LimitRange) bool {
			return slices.ContainsFunc(r.Spec.Limits, func(item corev1.LimitRangeItem) bool {
				return has(item.Max, name) || has(item.Min, name) || has(item.Default, name) || has(item.MaxLimitRequestRatio, name)
			})
		})
		if limits == nil {
			return
		}
		pod := p.podOf(workload)
		f := Finding{
			Via:      via(limits),
			Summary:  fmt.Sprintf("LimitRange %s refuses the pods of %s: %s.", limits.Name, ref(p.Top(workload)), strings.TrimRight(m[0], "].")),
			Evidence: p.defaultsFor(pod),
			Fix:      fix.Advise("Bring the %s request and limit within its bounds, or change LimitRange %s.", name, limits.Name),
		}
		if m[3] != "" {
			f.Summary = fmt.Sprintf("The pods set no %s limit, so LimitRange %s gives them one, and it is below their own request.", name, limits.Name)
			f.Evidence = append(f.Evidence, p.refusal(workload))
			f.Fix = p.editSpec(pod, fix.Advise("Set a %s limit that is at least the request.", name), func(spec *corev1.PodSpec) {
				for _, c := range specContainers(spec) {
					if request, set := c.Resources.Requests[name]; set && !has(c.Resources.Limits, name) {
						setAmount(&c.Resources.Limits, name, request)
					}
				}
			})
		}
		p.report(f)
	}),
}
