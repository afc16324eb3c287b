package rules

import (
	"cmp"
	"fmt"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/yawl-dev/yawl/internal/why/fix"
	"github.com/yawl-dev/yawl/internal/why/snapshot"
)

type autoscaler = autoscalingv2.HorizontalPodAutoscaler

func (s *Scene) scaleTarget(hpa *autoscaler) snapshot.Object {
	target := hpa.Spec.ScaleTargetRef
	return s.Resolve(snapshot.Ref{Kind: schema.FromAPIVersionAndKind(target.APIVersion, target.Kind).GroupKind(), Namespace: hpa.Namespace, Name: target.Name})
}

// metricsAPIs returns the groups that an autoscaler reads, if it has failed to.
func metricsAPIs(hpa *autoscaler) (groups []string, failure string) {
	active := find(hpa.Status.Conditions, func(c autoscalingv2.HorizontalPodAutoscalerCondition) bool {
		return c.Type == autoscalingv2.ScalingActive
	})
	if active.Status != corev1.ConditionFalse || active.Reason == "ScalingDisabled" {
		return nil, ""
	}
	prefixes := map[autoscalingv2.MetricSourceType]string{
		autoscalingv2.PodsMetricSourceType: "custom.", autoscalingv2.ObjectMetricSourceType: "custom.", autoscalingv2.ExternalMetricSourceType: "external.",
	}
	return unique(each(hpa.Spec.Metrics, func(m autoscalingv2.MetricSpec) string { return prefixes[m.Type] + "metrics.k8s.io" })), active.Message
}

func (s *Scene) apiServing(group string) *registrationv1.APIService {
	return find(all[*registrationv1.APIService](s, ""), func(api *registrationv1.APIService) bool { return api.Spec.Group == group })
}

func (p *pass) followAutoscaler(hpa *autoscaler) {
	waitFor(p, p.scaleTarget(hpa))
	groups, failure := metricsAPIs(hpa)
	waitFor(p, each(groups, p.apiServing)...)
	if p.age(hpa) > overdue {
		p.Stuck = failure
	}
}

var autoscalerTarget = &Rule{
	Name: "autoscaler-target",
	Doc:  "An autoscaler names a workload that does not exist.",
	check: on(func(p *pass, hpa *autoscaler) {
		target := hpa.Spec.ScaleTargetRef
		kind := snapshot.Builtin(schema.GroupKind{Group: "apps", Kind: target.Kind})
		if kind == nil || p.scaleTarget(hpa) != nil {
			return
		}
		workloads, known := p.workloads(hpa.Namespace), p.Knows(kind, hpa.Namespace)
		named := func(name string) snapshot.Object {
			return find(workloads, func(w snapshot.Object) bool { return w.GetName() == name })
		}
		meant := cmp.Or(named(target.Name), named(nearest(target.Name, names(workloads))))
		f := Finding{
			Likely:  !known,
			Summary: fmt.Sprintf("It scales %s %s of apiVersion %s, which does not exist.", target.Kind, target.Name, cmp.Or(target.APIVersion, "v1")),
			Fix:     fix.Advise("Set scaleTargetRef to a workload of this namespace."),
		}
		if meant != nil {
			f.Evidence = []string{"there is " + ref(meant).String()}
			f.Fix = fix.Advise("Scale %s.", ref(meant)).With(fix.Change(hpa, func(hpa *autoscaler) {
				to := snapshot.Builtin(ref(meant).Kind)
				hpa.Spec.ScaleTargetRef = autoscalingv2.CrossVersionObjectReference{APIVersion: to.GroupVersion().String(), Kind: to.Kind, Name: meant.GetName()}
			}))
		}
		if known || meant != nil && p.Offline {
			p.report(f)
		}
	}),
}

var autoscalerRequests = &Rule{
	Name: "autoscaler-needs-requests",
	Doc:  "An autoscaler aims at a share of a request that the pods do not make.",
	check: on(func(p *pass, hpa *autoscaler) {
		target := p.scaleTarget(hpa)
		if template(target) == nil || template(target).Spec.Resources != nil {
			return
		}
		pod := p.podOf(target)
		for _, metric := range hpa.Spec.Metrics {
			if metric.Resource == nil || metric.Resource.Target.AverageUtilization == nil || p.defaultsFor(pod) != nil {
				continue
			}
			name := metric.Resource.Name
			silent := func(c corev1.Container) bool {
				return !has(c.Resources.Requests, name) && !has(c.Resources.Limits, name)
			}
			if some := where(pod.Spec.Containers, silent); some != nil {
				p.report(Finding{
					Via: via(target),
					Summary: fmt.Sprintf("Autoscaler %s aims at %d%% of the %s request, but container %s has no %s request.",
						hpa.Name, *metric.Resource.Target.AverageUtilization, name, some[0].Name, name),
					Fix: p.editSpec(pod, fix.Advise("Set resources.requests.%s to what a container normally uses.", name), func(spec *corev1.PodSpec) {
						for i, c := range spec.Containers {
							if silent(c) {
								setAmount(&spec.Containers[i].Resources.Requests, name, modestAmount(name))
							}
						}
					}),
				})
			}
		}
	}),
}

var autoscalerMetrics = &Rule{
	Name: "autoscaler-without-metrics",
	Doc:  "Nothing serves the metrics API that an autoscaler reads.",
	check: on(func(p *pass, hpa *autoscaler) {
		groups, failure := metricsAPIs(hpa)
		for _, group := range groups {
			if p.Findings == nil && knows[*registrationv1.APIService](p.Scene, "") && p.apiServing(group) == nil {
				p.report(Finding{
					Summary: fmt.Sprintf("It reads the API %s, and no APIService serves that.", group), Evidence: []string{failure},
					Fix: fix.Advise("Install metrics-server for CPU and memory, or an adapter for other metrics."),
				})
			}
		}
	}),
}
