package rules

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	extensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/utils/ptr"

	"github.com/yawl-dev/yawl/internal/why/fix"
	"github.com/yawl-dev/yawl/internal/why/snapshot"
)

// A backend is a Service that the API server calls: for an APIService, a webhook or a conversion.
type backend struct {
	// caller names it, and effect says what follows when it fails.
	caller, effect  string
	namespace, name string
	port            int32
	// portPatch returns the merge patch that makes it call another port.
	portPatch func(port int32) string
	// failure is the last error of a call, if that is known.
	failure string
}

// A webhook is the part that mutating and validating ones share.
type webhook struct {
	name     string
	client   admissionv1.WebhookClientConfig
	failure  *admissionv1.FailurePolicyType
	selector *metav1.LabelSelector
}

func webhooksOf(obj snapshot.Object) []webhook {
	switch obj := obj.(type) {
	case *admissionv1.ValidatingWebhookConfiguration:
		return each(obj.Webhooks, func(w admissionv1.ValidatingWebhook) webhook {
			return webhook{w.Name, w.ClientConfig, w.FailurePolicy, w.NamespaceSelector}
		})
	case *admissionv1.MutatingWebhookConfiguration:
		return each(obj.Webhooks, func(w admissionv1.MutatingWebhook) webhook {
			return webhook{w.Name, w.ClientConfig, w.FailurePolicy, w.NamespaceSelector}
		})
	}
	return nil
}

// webhookNamed returns the configuration that has a webhook, or nil.
func (s *Scene) webhookNamed(name string) snapshot.Object {
	return find(slices.Concat(
		s.List(snapshot.KindOf[*admissionv1.MutatingWebhookConfiguration](), ""), s.List(snapshot.KindOf[*admissionv1.ValidatingWebhookConfiguration](), ""),
	), func(obj snapshot.Object) bool {
		return slices.ContainsFunc(webhooksOf(obj), func(w webhook) bool { return w.name == name })
	})
}

// webhookPatch sets one member of a webhook, given as JSON.
func webhookPatch(name, member string) string {
	quoted, _ := json.Marshal(name) // a string always can be
	return fmt.Sprintf(`{"webhooks":[{"name":%s,%s}]}`, quoted, member)
}

// unavailable returns an APIService's condition, if that is not true.
func unavailable(api *registrationv1.APIService) (registrationv1.APIServiceCondition, bool) {
	c := find(api.Status.Conditions, func(c registrationv1.APIServiceCondition) bool { return c.Type == registrationv1.Available })
	return c, c.Status != registrationv1.ConditionTrue
}

// backends returns the Services that obj depends on, unless it is known to work.
func (s *Scene) backends(obj snapshot.Object) (backends []backend) {
	const https = 443
	switch obj := obj.(type) {
	case *registrationv1.APIService:
		if condition, down := unavailable(obj); down && obj.Spec.Service != nil {
			to := obj.Spec.Service
			backends = append(backends, backend{
				caller: "APIService " + obj.Name, effect: "while it is unavailable, no namespace can finish deleting",
				namespace: to.Namespace, name: to.Name, port: ptr.Deref(to.Port, https), failure: say("%s: %s", condition.Reason, condition.Message),
				portPatch: func(port int32) string { return fmt.Sprintf(`{"spec":{"service":{"port":%d}}}`, port) },
			})
		}
	case *extensionsv1.CustomResourceDefinition:
		if c := obj.Spec.Conversion; c != nil && c.Webhook != nil && c.Webhook.ClientConfig != nil && c.Webhook.ClientConfig.Service != nil {
			to := c.Webhook.ClientConfig.Service
			backends = append(backends, backend{
				caller: "The conversion webhook of " + obj.Name, effect: "its objects cannot be read or deleted in another version than the stored one",
				namespace: to.Namespace, name: to.Name, port: ptr.Deref(to.Port, https),
				portPatch: func(port int32) string {
					return fmt.Sprintf(`{"spec":{"conversion":{"webhook":{"clientConfig":{"service":{"port":%d}}}}}}`, port)
				},
			})
		}
	}
	for _, w := range webhooksOf(obj) {
		if to := w.client.Service; to != nil && (ptr.Deref(w.failure, admissionv1.Fail) == admissionv1.Fail || obj == s.Asked) {
			backends = append(backends, backend{
				caller: fmt.Sprintf("Webhook %s of %s", w.name, obj.GetName()), effect: "its failurePolicy is " + string(ptr.Deref(w.failure, admissionv1.Fail)),
				namespace: to.Namespace, name: to.Name, port: ptr.Deref(to.Port, https),
				portPatch: func(port int32) string {
					return webhookPatch(w.name, fmt.Sprintf(`"clientConfig":{"service":{"port":%d}}`, port))
				},
			})
		}
	}
	return backends
}

var backendMissing = &Rule{
	Name: "backend-missing",
	Doc:  "A webhook, APIService or conversion was left behind: its Service is gone, or has nothing behind it.",
	check: on(func(p *pass, obj snapshot.Object) {
		for _, b := range p.backends(obj) {
			a := absent[*corev1.Service](p.Scene, b.caller, b.namespace, b.name)
			if service := get[*corev1.Service](p.Scene, b.namespace, b.name); service != nil && p.deserted(service) {
				p.WaitsFor = nil
				a = &absence{Finding: Finding{Via: via(service), Summary: fmt.Sprintf("%s calls the Service %s, whose selector %s matches no pod or workload.", b.caller, b.name, showLabels(service.Spec.Selector))}}
			}
			if a == nil {
				continue
			}
			a.Evidence = append(a.Evidence, "it looks in namespace "+b.namespace, b.effect)
			a.Fix = fix.Advise("Install what it belongs to again. If that was removed on purpose, delete %s too.", ref(obj)).On(obj, "delete")
			if _, holdsData := obj.(*extensionsv1.CustomResourceDefinition); holdsData {
				a.Fix = fix.Advise("Install its operator again, or turn conversion off.").On(obj, "patch", "-p", `{"spec":{"conversion":{"strategy":"None","webhook":null}}}`)
			}
			p.report(a.Finding)
			return
		}
	}),
}

// deserted reports whether nothing is behind a Service, nor nearly so.
func (s *Scene) deserted(service *corev1.Service) bool {
	if !selects(service) || planned(service) || !knows[*corev1.Pod](s, service.Namespace) {
		return false
	}
	near, _ := s.nearestPod(service.Namespace, service.Spec.Selector, nil)
	return near == nil && s.workloadsBehind(service) == nil
}

var backendPort = &Rule{
	Name: "backend-port",
	Doc:  "A webhook, APIService or conversion asks for a port that its Service does not have. A wrong `targetPort` behind that is named with it.",
	check: on(func(p *pass, obj snapshot.Object) {
		for _, b := range p.backends(obj) {
			service := get[*corev1.Service](p.Scene, b.namespace, b.name)
			if service == nil || len(service.Spec.Ports) == 0 || slices.Contains(portsOffered(service), b.port) || p.Findings != nil {
				continue
			}
			meant := portMeant(service, b.port)
			f := Finding{
				Via:      via(service),
				Summary:  fmt.Sprintf("%s asks for port %d of Service %s, which offers %s.", b.caller, b.port, b.name, list(portsOffered(service))),
				Evidence: []string{b.failure, b.effect},
				Fix:      fix.Advise("Ask for port %s.", meant.Port).On(obj, "patch", "-p", b.portPatch(meant.Port)),
			}
			if misses, served := p.misses(service, slices.Index(portsOffered(service), meant.Port)); misses != nil && served == nil {
				f.Summary += " And " + misses[0].Summary
				f.Fix, p.WaitsFor = f.Fix.And(misses[0].Fix), nil
			}
			p.report(f)
		}
	}),
}

var backendFails = &Rule{
	Name: "backend-fails",
	Doc:  "The API server reaches for a webhook or an APIService and fails, as with a certificate that does not match the `caBundle`.",
	check: on(func(p *pass, obj snapshot.Object) {
		f := Finding{Shallow: true, Likely: true, Fix: fix.Advise("Read the log of its server, and check that the API server can reach it with TLS.")}
		failure := ""
		if api, ok := obj.(*registrationv1.APIService); ok {
			if condition, down := unavailable(api); down && condition.Reason == "FailedDiscoveryCheck" && p.since(condition.LastTransitionTime) >= prompt {
				f.Summary, failure = fmt.Sprintf("APIService %s does not answer the API server properly.", api.Name), condition.Message
			}
		} else if m := failedWebhook().FindStringSubmatch(p.refusal(obj)); m != nil && !lostBackend().MatchString(p.refusal(obj)) {
			if config := p.webhookNamed(m[1]); config != nil {
				f.Via, failure = via(config), p.refusal(obj)
				f.Summary = fmt.Sprintf("The API server's calls to webhook %s of %s fail, so it refuses the pods.", m[1], config.GetName())
				f.Fix = f.Fix.And(fix.Advise("If it is a leftover, delete %s.", ref(config)))
			}
		}
		if strings.Contains(failure, "x509") {
			f.Likely, f.Fix = false, fix.Advise("Set caBundle to the CA of its serving certificate, which must be valid for the name SERVICE.NAMESPACE.svc.")
		}
		if f.Evidence = []string{failure}; failure != "" {
			p.report(f)
		}
	}),
}

// lostBackend matches the failures that the state of the Service explains, or did until it was mended.
var lostBackend = lazily(`service "[^"]+" not found|no endpoints available|no service port`)

var webhookDeadlock = &Rule{
	Name: "webhook-deadlock",
	Doc:  "A webhook refuses every pod while its server is down, and so also the pods of that server.",
	check: check{cycle: func(p *pass, cycle []snapshot.Object) {
		config, services := find(cycle, func(obj snapshot.Object) bool { return webhooksOf(obj) != nil }), ofType[*corev1.Service](cycle)
		if config == nil || services == nil {
			return
		}
		home := services[0].Namespace
		f := Finding{
			Summary: fmt.Sprintf("Deadlock: %s refuses pods while Service %s has none, and that includes the webhook's own pods.", ref(config), services[0].Name),
			Fix:     fix.Advise("Exempt its own namespace, %s, with a namespaceSelector.", home),
		}
		for _, w := range where(webhooksOf(config), func(w webhook) bool { return w.client.Service != nil && w.client.Service.Name == services[0].Name }) {
			selector := ptr.Deref(w.selector.DeepCopy(), metav1.LabelSelector{})
			selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{
				Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: []string{home},
			})
			text, _ := json.Marshal(selector) // it has only strings
			f.Evidence = []string{fmt.Sprintf("webhook %s has the failurePolicy Fail", w.name)}
			f.Fix = f.Fix.On(config, "patch", "-p", webhookPatch(w.name, `"namespaceSelector":`+string(text)))
		}
		p.report(f)
	}},
}
