package rules

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	extensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/yawl-dev/yawl/internal/why/fix"
	"github.com/yawl-dev/yawl/internal/why/snapshot"
)

// followDeletion adds what an object that is being deleted waits for.
func (p *pass) followDeletion(obj snapshot.Object) {
	if p.since(*obj.GetDeletionTimestamp()) > slow {
		p.Stuck = "it is being deleted" + say(", and has the finalizers %s", list(obj.GetFinalizers()))
	}
	switch obj := obj.(type) {
	case *corev1.Namespace:
		p.followNamespace(obj)
	case *corev1.Pod:
		if node := get[*corev1.Node](p.Scene, "", obj.Spec.NodeName); node != nil && !nodeReady(node) {
			waitFor(p, node)
		}
	case *extensionsv1.CustomResourceDefinition:
		if kind := p.Kind(schema.GroupKind{Group: obj.Spec.Group, Kind: obj.Spec.Names.Kind}); kind != nil {
			waitFor(p, p.List(kind, "")...)
		}
	}
	if slices.Contains(obj.GetFinalizers(), metav1.FinalizerDeleteDependents) {
		waitFor(p, p.dependents(obj)...)
	}
}

// dependents returns all that an object owns, of every kind.
func (s *Scene) dependents(owner snapshot.Object) (owned []snapshot.Object) {
	for _, kind := range s.Served() {
		if (kind.Namespaced || owner.GetNamespace() == "") && kind.Kind != "Event" && kind.Kind != "Secret" {
			owned = append(owned, s.owned(owner, kind)...)
		}
	}
	return owned
}

var (
	remaining        = lazily(`([a-z0-9-]+)\.([a-z0-9.-]*) has \d+ resource instances`)
	failedConversion = lazily(`conversion webhook for ([\w.-]+)/\w+, Kind=(\w+)`)
)

func (p *pass) followNamespace(ns *corev1.Namespace) {
	// The conditions say which kinds are left, which saves listing them all.
	told := strings.Join(each(where(ns.Status.Conditions, func(c corev1.NamespaceCondition) bool { return c.Status == corev1.ConditionTrue }),
		func(c corev1.NamespaceCondition) string { return c.Message }), "; ")
	if p.Stuck != "" {
		p.Stuck = cmp.Or(told, p.Stuck)
	}
	waitFor(p, where(all[*registrationv1.APIService](p.Scene, ""), func(api *registrationv1.APIService) bool { _, down := unavailable(api); return down })...)
	for _, m := range failedWebhook().FindAllStringSubmatch(told, -1) {
		waitFor(p, p.webhookNamed(m[1]))
	}
	for _, m := range failedConversion().FindAllStringSubmatch(told, -1) {
		waitFor(p, p.definitionOf(schema.GroupKind{Group: m[1], Kind: m[2]}))
	}
	left := each(remaining().FindAllStringSubmatch(told, -1), func(m []string) schema.GroupResource { return schema.GroupResource{Resource: m[1], Group: m[2]} })
	for _, kind := range p.Served() {
		if kind.Namespaced && (p.Offline || kind.Kind == "Pod" || slices.Contains(left, schema.GroupResource{Resource: kind.Resource, Group: kind.Group})) {
			waitFor(p, where(p.List(kind, ns.Name), terminating)...)
		}
	}
}

func (s *Scene) definitionOf(kind schema.GroupKind) *extensionsv1.CustomResourceDefinition {
	return find(all[*extensionsv1.CustomResourceDefinition](s, ""), func(crd *extensionsv1.CustomResourceDefinition) bool {
		return crd.Spec.Group == kind.Group && crd.Spec.Names.Kind == kind.Kind
	})
}

// operatorsOf returns the workloads that seem to look after an API group: those whose account is granted it by name.
func (s *Scene) operatorsOf(group, namespace string) (operators []snapshot.Object) {
	for _, b := range s.bindings(namespace) {
		if group == "" || !slices.ContainsFunc(b.rules, func(r rbacv1.PolicyRule) bool { return slices.Contains(r.APIGroups, group) }) {
			continue
		}
		for _, who := range where(b.accounts(), func(a account) bool { return a.namespace != "" }) {
			operators = append(operators, where(s.workloads(who.namespace), func(w snapshot.Object) bool { return accountOf(s.podOf(w)) == who })...)
		}
	}
	return operators
}

// groupOf returns the API group whose operator would clear a finalizer.
func groupOf(obj snapshot.Object, finalizer string) string {
	if _, custom := obj.(*snapshot.Custom); custom {
		return ref(obj).Kind.Group
	}
	domain, _, _ := strings.Cut(finalizer, "/")
	return domain
}

// keptByKubernetes reports whether a finalizer is one that other edges and rules explain.
func keptByKubernetes(finalizer string) bool {
	return slices.Contains([]string{
		metav1.FinalizerDeleteDependents, metav1.FinalizerOrphanDependents, extensionsv1.CustomResourceCleanupFinalizer,
		"kubernetes.io/pvc-protection", "kubernetes.io/pv-protection", "batch.kubernetes.io/job-tracking", "yawl.dev/folder",
	}, finalizer)
}

var finalizerLeft = &Rule{
	Name: "finalizer-left",
	Doc:  "A deleted object keeps a finalizer that nothing clears, as when its operator was removed first.",
	check: on(func(p *pass, obj snapshot.Object) {
		foreign := where(obj.GetFinalizers(), func(name string) bool { return !keptByKubernetes(name) })
		if !terminating(obj) || foreign == nil {
			return
		}
		operators := p.operatorsOf(groupOf(obj, foreign[0]), obj.GetNamespace())
		waitFor(p, operators...)
		if p.reportStopped(obj, operators) {
			return
		}
		evidence := "no workload was found whose role names its API group"
		if operators != nil {
			if evidence = seenFrom(obj.GetNamespace(), operators[0]) + " seems to be its operator: read its log"; p.since(*obj.GetDeletionTimestamp()) < 2*slow {
				return
			}
		}
		if pod, ok := obj.(*corev1.Pod); ok && !finished(pod) && pod.Spec.NodeName != "" && p.since(*pod.DeletionTimestamp) < 0 {
			return // it is still in its grace period
		}
		kept, _ := json.Marshal(where(obj.GetFinalizers(), keptByKubernetes)) // strings always can be
		p.report(Finding{
			Likely: true, Shallow: operators != nil, Evidence: []string{evidence},
			Summary: fmt.Sprintf("%s is deleted, but stays until its finalizer %s is cleared, and nothing clears it.", ref(obj), list(foreign)),
			Fix: fix.Advise("Run the controller that owns the finalizer again. Or remove it, which skips the clean-up that it stands for.").
				On(obj, "patch", "--type=merge", "-p", fmt.Sprintf(`{"metadata":{"finalizers":%s}}`, kept)),
		})
	}),
}

// reportStopped reports that all of an object's operators are scaled to zero, if so.
func (p *pass) reportStopped(obj snapshot.Object, operators []snapshot.Object) bool {
	if operators == nil || len(where(operators, scaledToZero)) < len(operators) {
		return false
	}
	p.report(Finding{
		Via: via(operators[0]), Likely: true,
		Summary: fmt.Sprintf("%s%s waits for its operator, %s, which is scaled to 0 replicas.",
			ref(obj), say(", with the finalizer %s,", list(obj.GetFinalizers())), seenFrom(obj.GetNamespace(), operators[0])),
		Fix: fix.Advise("Scale it up.").On(operators[0], "scale", "--replicas=1"),
	})
	return true
}

// badCondition returns the condition or phase by which a custom resource says that it is unwell, if it does.
func badCondition(obj *snapshot.Custom) metav1.Condition {
	if slices.Contains([]string{"Failed", "Error", "Degraded"}, obj.Status.Phase) {
		return metav1.Condition{Type: "phase", Status: metav1.ConditionStatus(obj.Status.Phase), Message: obj.Status.Message}
	}
	return find(obj.Status.Conditions, func(c metav1.Condition) bool {
		return c.Status == metav1.ConditionFalse && slices.Contains([]string{"Ready", "Available", "Healthy", "Synced", "Reconciled", "Accepted"}, c.Type) ||
			c.Status == metav1.ConditionTrue && slices.Contains([]string{"Degraded", "Failed", "Stalled", "Error"}, c.Type)
	})
}

// unattended reports whether a custom resource has a place for a status, and no controller has done anything for it.
func (s *Scene) unattended(obj *snapshot.Custom) bool {
	if snapshot.Object(obj) != s.Asked || obj.Status.Present || s.age(obj) < prompt || s.dependents(obj) != nil {
		return false
	}
	crd := s.definitionOf(ref(obj).Kind)
	return crd != nil && slices.ContainsFunc(crd.Spec.Versions, func(v extensionsv1.CustomResourceDefinitionVersion) bool {
		return v.Subresources != nil && v.Subresources.Status != nil
	})
}

func (p *pass) followCustom(obj *snapshot.Custom) {
	if unwell := badCondition(obj).Type != ""; !planned(obj) && (unwell || p.Asked != nil) {
		waitFor(p, p.dependents(obj)...)
		if unwell || p.unattended(obj) {
			waitFor(p, p.operatorsOf(ref(obj).Kind.Group, obj.Namespace)...)
		}
	}
}

var operatorAbsent = &Rule{
	Name: "operator-absent",
	Doc:  "Nothing has acted on a custom resource, and its operator is scaled to zero or cannot be found.",
	check: on(func(p *pass, obj *snapshot.Custom) {
		if planned(obj) || terminating(obj) || !p.unattended(obj) {
			return
		}
		group := ref(obj).Kind.Group
		if operators := p.operatorsOf(group, obj.Namespace); !p.reportStopped(obj, operators) && operators == nil {
			p.report(Finding{
				Likely: true, Summary: fmt.Sprintf("%s has no status and owns nothing, so no operator seems to act on it.", ref(obj)),
				Evidence: []string{"no workload was found whose role names the API group " + group},
				Fix:      fix.Advise("Install or start the operator for %s, and check that it watches this namespace.", group),
			})
		}
	}),
}

var progressing = lazily(`(?i)progress|pending|creating|starting|initiali[sz]|reconciling|provisioning|waiting`)

var resourceNotReady = &Rule{
	Name: "resource-not-ready",
	Doc:  "A custom resource says that it is unwell, and nothing is wrong with what it owns or with its operator.",
	check: on(func(p *pass, obj *snapshot.Custom) {
		c := badCondition(obj)
		if c.Type == "" || terminating(obj) || p.age(obj) < overdue && (progressing().MatchString(c.Reason) || c.Status == metav1.ConditionFalse && p.starting(obj)) {
			return
		}
		p.report(Finding{
			Shallow: true, Likely: true, Evidence: []string{c.Message},
			Summary: fmt.Sprintf("The controller of %s reports %s %s%s.", ref(obj), c.Type, c.Status, say(" (%s)", c.Reason)),
			Fix:     fix.Advise("Mend what that names, or read the log of its operator."),
		})
	}),
}

// starting reports whether an object owns a workload that is still short of pods.
func (s *Scene) starting(obj snapshot.Object) bool {
	return slices.ContainsFunc(s.dependents(obj), func(owned snapshot.Object) bool { return shortfall(owned) != "" })
}
