package rules

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/yawl-dev/yawl/internal/why/fix"
)

func ingressBackends(ingress *networkingv1.Ingress) (backends []*networkingv1.IngressServiceBackend) {
	if fallback := ingress.Spec.DefaultBackend; fallback != nil {
		backends = append(backends, fallback.Service)
	}
	for _, rule := range ingress.Spec.Rules {
		if rule.HTTP != nil {
			backends = append(backends, each(rule.HTTP.Paths, func(p networkingv1.HTTPIngressPath) *networkingv1.IngressServiceBackend { return p.Backend.Service })...)
		}
	}
	return where(backends, func(b *networkingv1.IngressServiceBackend) bool { return b != nil })
}

var ingressBackend = &Rule{
	Name: "ingress-backend",
	Doc:  "An Ingress names a Service, a port or a TLS Secret that does not exist.",
	check: on(func(p *pass, ingress *networkingv1.Ingress) {
		for i, b := range ingressBackends(ingress) {
			service := get[*corev1.Service](p.Scene, ingress.Namespace, b.Name)
			if a := absent[*corev1.Service](p.Scene, "Ingress "+ingress.Name, ingress.Namespace, b.Name); a != nil {
				if a.near != "" {
					a.Fix = a.Fix.With(fix.Change(ingress, func(ingress *networkingv1.Ingress) { ingressBackends(ingress)[i].Name = a.near }))
				}
				p.report(a.Finding)
			} else if service != nil && len(service.Spec.Ports) > 0 && !slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
				return port.Port == b.Port.Number || port.Name != "" && port.Name == b.Port.Name
			}) {
				meant, wanted := portMeant(service, b.Port.Number).Port, b.Port.Name
				if wanted == "" {
					wanted = fmt.Sprint(b.Port.Number)
				}
				p.report(Finding{
					Via: via(service),
					Summary: fmt.Sprintf("Ingress %s asks for port %s of Service %s, which offers %s.", ingress.Name, wanted, b.Name,
						list(each(service.Spec.Ports, func(port corev1.ServicePort) string { return fmt.Sprint(port.Port) + say(" (%s)", port.Name) }))),
					Fix: fix.Advise("Ask for port %s.", meant).With(fix.Change(ingress, func(ingress *networkingv1.Ingress) {
						ingressBackends(ingress)[i].Port = networkingv1.ServiceBackendPort{Number: meant}
					})),
				})
			}
		}
		for _, tls := range where(ingress.Spec.TLS, func(tls networkingv1.IngressTLS) bool { return tls.SecretName != "" }) {
			if a := absent[*corev1.Secret](p.Scene, "Ingress "+ingress.Name, ingress.Namespace, tls.SecretName); a != nil {
				p.report(a.Finding)
			}
		}
	}),
}

var ingressClass = &Rule{
	Name: "ingress-class",
	Doc:  "An Ingress names a class that does not exist, so no controller serves it.",
	check: on(func(p *pass, ingress *networkingv1.Ingress) {
		name := ingress.Spec.IngressClassName
		if name == nil || ingress.Status.LoadBalancer.Ingress != nil {
			return
		}
		if a := absent[*networkingv1.IngressClass](p.Scene, "Ingress "+ingress.Name, "", *name); a != nil {
			a.Fix = fix.Advise("Install the Ingress controller for the class %s.", *name)
			if meant := intended(*name, names(all[*networkingv1.IngressClass](p.Scene, ""))); meant != "" {
				a.Fix = fix.Advise("Use the class %s.", meant).With(fix.Change(ingress, func(ingress *networkingv1.Ingress) { ingress.Spec.IngressClassName = &meant }))
			}
			p.report(a.Finding)
		}
	}),
}
