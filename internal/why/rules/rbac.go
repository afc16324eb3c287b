package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/yawl-dev/yawl/internal/why/fix"
	"github.com/yawl-dev/yawl/internal/why/snapshot"
)

// A binding is a RoleBinding or a ClusterRoleBinding, with its role.
type binding struct {
	fix.Editable
	subjects []rbacv1.Subject
	roleRef  rbacv1.RoleRef
	// role is nil if it does not exist.
	role  snapshot.Object
	rules []rbacv1.PolicyRule
}

func (s *Scene) bindingOf(obj snapshot.Object) *binding {
	var b *binding
	switch obj := obj.(type) {
	case *rbacv1.RoleBinding:
		b = &binding{Editable: obj, subjects: obj.Subjects, roleRef: obj.RoleRef}
	case *rbacv1.ClusterRoleBinding:
		b = &binding{Editable: obj, subjects: obj.Subjects, roleRef: obj.RoleRef}
	default:
		return nil
	}
	if b.roleRef.Kind == "Role" {
		if role := get[*rbacv1.Role](s, b.GetNamespace(), b.roleRef.Name); role != nil {
			b.role, b.rules = role, role.Rules
		}
	} else if role := get[*rbacv1.ClusterRole](s, "", b.roleRef.Name); role != nil {
		b.role, b.rules = role, role.Rules
	}
	return b
}

func (s *Scene) bindings(namespace string) []*binding {
	return append(each(anywhere[*rbacv1.RoleBinding](s, namespace), func(b *rbacv1.RoleBinding) *binding { return s.bindingOf(b) }),
		each(all[*rbacv1.ClusterRoleBinding](s, ""), func(b *rbacv1.ClusterRoleBinding) *binding { return s.bindingOf(b) })...)
}

// An account is a ServiceAccount, which need not exist.
type account struct{ namespace, name string }

func (a account) String() string { return a.namespace + "/" + a.name }

func accountOf(pod *corev1.Pod) account {
	return account{pod.Namespace, cmp.Or(pod.Spec.ServiceAccountName, "default")}
}

// accounts returns the subjects that are ServiceAccounts, or were meant to be.
func (b *binding) accounts() []account {
	return each(b.subjects, func(s rbacv1.Subject) account {
		if s.Kind != rbacv1.ServiceAccountKind {
			return account{name: s.Name}
		}
		return account{cmp.Or(s.Namespace, b.GetNamespace()), s.Name}
	})
}

func (b *binding) binds(a account) bool {
	return slices.ContainsFunc(b.accounts(), func(other account) bool {
		return other == a || other.namespace == "" && slices.Contains([]string{
			"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + a.namespace, "system:serviceaccount:" + a.namespace + ":" + a.name,
		}, other.name)
	})
}

// rebind puts one account in the place of another.
func (b *binding) rebind(from, to account) fix.Edit {
	subjects := slices.Clone(b.subjects)
	subjects[slices.Index(b.accounts(), from)] = rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: to.namespace, Name: to.name}
	return fix.Change(b.Editable, func(obj fix.Editable) {
		switch obj := obj.(type) {
		case *rbacv1.RoleBinding:
			obj.Subjects = subjects
		case *rbacv1.ClusterRoleBinding:
			obj.Subjects = subjects
		}
	})
}

// A request is what the API refused.
type request struct{ verb, resource, group, namespace string }

func (r request) String() string {
	return fmt.Sprintf("%s %s%s %s", r.verb, r.resource, say(" of API group %s", r.group), cmp.Or(say("in namespace %s", r.namespace), "at the cluster scope"))
}

func (b *binding) allows(r request) bool {
	covered, _ := validation.Covers(b.rules, []rbacv1.PolicyRule{{Verbs: []string{r.verb}, APIGroups: []string{r.group}, Resources: []string{r.resource}}})
	return covered
}

func (b *binding) reaches(r request) bool {
	return b.GetNamespace() == "" || b.GetNamespace() == r.namespace
}

var refusedRequest = lazily(`system:serviceaccount:([\w.-]+):([\w.-]+)\W* cannot ([a-z]+) resource \W*([\w./-]+)\W* in API group \\*"([\w.-]*)\\*"(?: in the namespace \W*([\w-]+))?`)

var (
	bareRefusal = lazily(`403 Forbidden|returned error: 403`)
	apiCall     = lazily(`(?:kubernetes\.default|KUBERNETES_SERVICE_HOST|https://[\d.]+)\S*?/(?:api/v1|apis/([\w.-]+)/\w+)(?:/namespaces/([^/]+))?/([a-z]+)(/[^\s/])?`)
)

// refusedTo returns the request that the API refused a container, if there is evidence of one.
func (s *Scene) refusedTo(c *container) (r request, evidence string) {
	if evidence, m := c.said(refusedRequest()); m != nil && (account{m[1], m[2]}) == accountOf(c.pod) {
		return request{m[3], m[4], m[5], m[6]}, evidence
	}
	// wget and curl show only the status, so the address must tell the rest.
	evidence, _ = c.said(bareRefusal())
	m := apiCall().FindStringSubmatch(strings.Join(append(commandLine(c.Container), c.output()...), " "))
	if evidence == "" || m == nil {
		return r, ""
	}
	if r = (request{"list", m[3], m[1], m[2]}); m[4] != "" {
		r.verb = "get"
	}
	if strings.Contains(r.namespace, "$") {
		r.namespace = c.pod.Namespace
	}
	return r, evidence
}

var forbidden = &Rule{
	Name: "rbac-forbidden",
	Doc:  "The API refuses a pod's ServiceAccount. The binding has the wrong subject, role or scope, the role lacks the rule, or there is none.",
	check: onContainer(func(p *pass, c *container) {
		r, evidence := p.refusedTo(c)
		if evidence == "" {
			return
		}
		who := accountOf(c.pod)
		bindings := p.bindings(who.namespace)
		if find(bindings, func(b *binding) bool { return b.binds(who) && b.reaches(r) && b.allows(r) }) != nil {
			return // by now
		}
		f := Finding{
			Summary: fmt.Sprintf("The pod runs as ServiceAccount %s, which may not %s.", who, r), Evidence: []string{evidence},
			Fix: grant(who, r),
		}
		for _, b := range where(bindings, func(b *binding) bool { return !strings.HasPrefix(b.GetName(), "system:") }) {
			if why := p.nearMiss(b, c.pod, r, &f.Fix); why != "" {
				f.Via = via(b.Editable)
				f.Summary += fmt.Sprintf(" %s %s.", seenFrom(who.namespace, b.Editable), why)
				p.report(f)
				return
			}
		}
		f.Summary += " No RoleBinding or ClusterRoleBinding grants that."
		p.report(f)
	}),
}

func grant(who account, r request) fix.Fix {
	resource, subresource, _ := strings.Cut(r.resource, "/")
	name, kind := strings.Join([]string{who.name, r.verb, strings.ReplaceAll(r.resource, "/", "-")}, "-"), "role"
	if r.namespace == "" {
		kind = "clusterrole"
	}
	return fix.Advise("If it should have that right, grant it with a role and a binding.").
		Run(r.namespace, "create", kind, name, "--verb="+r.verb, "--resource="+resource+say(".%s", r.group)+say("/%s", subresource)).
		Run(r.namespace, "create", kind+"binding", name, "--"+kind+"="+name, "--serviceaccount="+who.namespace+":"+who.name)
}

// nearMiss says how a binding just fails to allow a pod's request, if it does. It may replace the fix.
func (p *pass) nearMiss(b *binding, pod *corev1.Pod, r request, f *fix.Fix) string {
	who := accountOf(pod)
	switch {
	case b.binds(who) && b.role == nil:
		if a := p.absentRole(b); a != nil {
			return fmt.Sprintf("names the %s %s, which does not exist%s", b.roleRef.Kind, b.roleRef.Name, say(" (there is %s)", a.near))
		}
	case b.binds(who) && b.allows(r):
		return fmt.Sprintf("grants that only in namespace %s", b.GetNamespace())
	case b.binds(who):
		resource, _, _ := strings.Cut(r.resource, "/")
		rule := find(b.rules, func(rule rbacv1.PolicyRule) bool {
			return slices.Contains(rule.Resources, resource) || nearest(resource, rule.Resources) != ""
		})
		return say("binds it to %s, whose nearest rule has the verbs %s on %s in the apiGroups %s",
			b.roleRef.Kind+" "+b.roleRef.Name, list(rule.Verbs), list(rule.Resources), fmt.Sprintf("%q", rule.APIGroups))
	case b.reaches(r) && b.allows(r):
		for _, other := range b.accounts() {
			exists := other.namespace != "" && !lacks[*corev1.ServiceAccount](p.Scene, other.namespace, other.name)
			if _, near := distance(who.name, other.name); near && (!exists || other.name == who.name) {
				if !exists {
					*f = fix.Advise("Bind the ServiceAccount %s.", who).With(b.rebind(other, who))
				}
			} else if exists && other.namespace == who.namespace && who.name == "default" {
				*f = p.editSpec(pod, fix.Advise("Set serviceAccountName to %s.", other.name), func(spec *corev1.PodSpec) { spec.ServiceAccountName = other.name })
			} else {
				continue
			}
			return fmt.Sprintf("grants that to the subject %s instead", strings.TrimPrefix(other.String(), "/"))
		}
	}
	return ""
}

func (s *Scene) absentRole(b *binding) *absence {
	if b.roleRef.Kind == "Role" {
		return absent[*rbacv1.Role](s, "Its roleRef", b.GetNamespace(), b.roleRef.Name)
	}
	return absent[*rbacv1.ClusterRole](s, "Its roleRef", "", b.roleRef.Name)
}

var bindingMismatch = &Rule{
	Name: "binding-mismatch",
	Doc:  "A binding names a role or a ServiceAccount that does not exist.",
	check: on(func(p *pass, obj snapshot.Object) {
		b := p.bindingOf(obj)
		if b == nil || obj != p.Asked && !planned(obj) {
			return
		}
		if a := p.absentRole(b); a != nil {
			p.report(a.Finding)
		}
		for _, who := range where(b.accounts(), func(a account) bool { return a.namespace != "" && a.name != "default" }) {
			if get[*corev1.ServiceAccount](p.Scene, who.namespace, who.name) != nil {
				continue
			}
			a := absent[*corev1.ServiceAccount](p.Scene, "Its subject", who.namespace, who.name)
			if meant := find(all[*corev1.ServiceAccount](p.Scene, ""), func(sa *corev1.ServiceAccount) bool { return sa.Name == who.name }); meant != nil {
				p.report(Finding{
					Likely:  a == nil,
					Summary: fmt.Sprintf("Its subject is ServiceAccount %s in namespace %s, but that is in namespace %s.", who.name, who.namespace, meant.Namespace),
					Fix:     fix.Advise("Set the namespace of the subject to %s.", meant.Namespace).With(b.rebind(who, account{meant.Namespace, who.name})),
				})
			} else if a != nil {
				if a.near != "" {
					a.Fix = a.Fix.With(b.rebind(who, account{who.namespace, a.near}))
				}
				p.report(a.Finding)
			}
		}
	}),
}
