package networking_test

import (
	"testing"

	"github.com/yawl-dev/yawl/internal/api/kind/kindtest"
	"github.com/yawl-dev/yawl/internal/api/kinds/networking"
)

func TestNetworkPolicy(t *testing.T) {
	o := kindtest.Of(t, networking.NetworkPolicy, `
spec:
  podSelector: {matchLabels: {a: b}}
  policyTypes: [Ingress, Egress]
  ingress:
  - ports: [{protocol: UDP, port: 80, endPort: 90}, {port: http}]
    from: [{podSelector: {matchLabels: {a: b}}, namespaceSelector: {matchLabels: {a: b}}}]
  egress:
  - ports: [{port: 53}]
    to: [{ipBlock: {cidr: 10.0.0.0/8, except: [10.1.0.0/16]}}]
`)
	o.Row("a=b")
	o.Create(`spec.policyTypes = null`).Has(`spec.policyTypes = [Ingress, Egress]`)
	o.Create(`spec.ingress[0].ports[0].protocol = null`).Has(`spec.ingress[0].ports[0].protocol = TCP`)

	o.Create(`spec.podSelector.matchLabels.a = Bad Value!`, "spec.podSelector.matchLabels: Invalid")
	o.Create(`spec.policyTypes[2] = Ingress`, "spec.policyTypes: Invalid")
	o.Create(`spec.policyTypes[0] = ""`, "spec.policyTypes[0]: NotSupported")
	o.Create(`spec.ingress[0].ports[0].protocol = ""`, "spec.ingress[0].ports[0].protocol: NotSupported")
	o.Create(`spec.ingress[0].ports[0].port = -1`, "spec.ingress[0].ports[0].port: Invalid")
	o.Create(`spec.ingress[0].ports[0].port = 101`, "spec.ingress[0].ports[0].endPort: Invalid")
	o.Create(`spec.ingress[0].from[0] = {}`, "spec.ingress[0].from[0]: Required")
	o.Create(`spec.ingress[0].from[0].podSelector.matchLabels.a = Bad Value!`, "spec.ingress[0].from[0].podSelector.matchLabels: Invalid")
	o.Create(`spec.ingress[0].from[0].namespaceSelector.matchLabels.a = Bad Value!`, "spec.ingress[0].from[0].namespaceSelector.matchLabels: Invalid")
	o.Create(`spec.egress[0].ports[0].port = -1`, "spec.egress[0].ports[0].port: Invalid")
	o.Create(`spec.egress[0].to[0] = {}`, "spec.egress[0].to[0]: Required")
	o.Create(`spec.egress[0].to[0].ipBlock = {}`, "spec.egress[0].to[0].ipBlock.cidr: Required")
	o.Create(`spec.egress[0].to[0].ipBlock.cidr = Bad Value!`, "spec.egress[0].to[0].ipBlock.cidr: Invalid")
	o.Create(`spec.egress[0].to[0].ipBlock.except[1] = '*'`, "spec.egress[0].to[0].ipBlock.except[1]: Invalid")
	o.Create(`metadata.name = A_b`, "metadata.name: Invalid")

	o.Create(`spec = {}`).Has(`spec.policyTypes = [Ingress]`)
	o.Create(`spec.egress[0].to[0].podSelector = {}`, "spec.egress[0].to[0]: Forbidden")
	o.Create(`spec.egress[0].to[0].ipBlock.except = [11.0.0.0/16]`, "spec.egress[0].to[0].ipBlock.except[0]: Invalid")

}

func TestIngress(t *testing.T) {
	o := kindtest.Of(t, networking.Ingress, `
spec:
  ingressClassName: nginx
  defaultBackend: {resource: {apiGroup: example.com, kind: Bucket, name: assets}}
  tls: [{hosts: [example.com, "*.example.com"], secretName: cert}]
  rules:
  - host: example.com
    http:
      paths:
      - {path: /a, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
      - {path: /b, pathType: ImplementationSpecific, backend: {service: {name: web, port: {name: http}}}}
`)
	const status = `status =
  loadBalancer: {ingress: [{ip: 10.0.0.1}, {hostname: lb.example.com, ports: [{port: 80, protocol: TCP}]}]}`
	o.Row("nginx | example.com |  | 80, 443")

	o.Create(`spec = null`, "spec: Invalid")
	o.Create(`spec.ingressClassName = ""`, "spec.ingressClassName: Invalid")
	o.Create(`spec.defaultBackend = {}`, "spec.defaultBackend: Invalid")
	o.Create(`spec.defaultBackend.resource.apiGroup = ""`, "spec.defaultBackend.resource.apiGroup: Invalid")
	o.Create(`spec.defaultBackend.resource.kind = null`, "spec.defaultBackend.resource.kind: Required")
	o.Create(`spec.defaultBackend.resource.kind = ../x`, "spec.defaultBackend.resource.kind: Invalid")
	o.Create(`spec.defaultBackend.resource.name = null`, "spec.defaultBackend.resource.name: Required")
	o.Create(`spec.defaultBackend.resource.name = ../x`, "spec.defaultBackend.resource.name: Invalid")
	o.Create(`spec.tls[0].hosts[2] = '*'`, "spec.tls[0].hosts[2]: Invalid")
	o.Create(`spec.tls[0].secretName = Bad Value!`, "spec.tls[0].secretName: Invalid")
	o.Create(`spec.rules[0].host = Bad Value!`, "spec.rules[0].host: Invalid")
	o.Create(`spec.rules[0].http = {}`, "spec.rules[0].http.paths: Required")
	o.Create(`spec.rules[0].http.paths[0] = {}`, "spec.rules[0].http.paths[0].pathType: Required")
	o.Create(`spec.rules[0].http.paths[0].path = ""`, "spec.rules[0].http.paths[0].path: Invalid")
	o.Create(`spec.rules[0].http.paths[0].pathType = ""`, "spec.rules[0].http.paths[0].pathType: NotSupported")
	o.Create(`spec.rules[0].http.paths[0].backend = null`, "spec.rules[0].http.paths[0].backend: Invalid")
	o.Create(`spec.rules[0].http.paths[0].backend.service.name = null`, "spec.rules[0].http.paths[0].backend.service.name: Required")
	o.Create(`spec.rules[0].http.paths[0].backend.service.name = Bad Value!`, "spec.rules[0].http.paths[0].backend.service.name: Invalid")
	o.Create(`spec.rules[0].http.paths[0].backend.service.port = null`, "spec.rules[0].http.paths[0].backend: Required")
	o.Create(`spec.rules[0].http.paths[0].backend.service.port.number = -1`, "spec.rules[0].http.paths[0].backend.service.port.number: Invalid")
	o.Create(`spec.rules[0].http.paths[1].backend.service.port.name = Bad Value!`, "spec.rules[0].http.paths[1].backend.service.port.name: Invalid")
	o.Create(`metadata.name = A_b`, "metadata.name: Invalid")

	written := o.Status(status)
	written.Row("nginx | example.com | 10.0.0.1,lb.example.com | 80, 443")
	o.Status(status+`; status.loadBalancer.ingress[0].ip = Bad Value!`, "status.loadBalancer.ingress[0].ip: Invalid")
	o.Status(status+`; status.loadBalancer.ingress[1].hostname = Bad Value!`, "status.loadBalancer.ingress[1].hostname: Invalid")

	o.Create(`metadata.annotations[kubernetes.io/ingress.class] = other`, "annotations.kubernetes.io/ingress.class: Invalid")
	o.Create(`metadata.annotations[kubernetes.io/ingress.class] = other; spec.ingressClassName = null`).Warns("deprecated")

}

func TestIngressClass(t *testing.T) {
	o := kindtest.Of(t, networking.IngressClass, `
spec:
  controller: example.com/ingress
  parameters: {apiGroup: example.com, kind: Settings, name: main, scope: Namespace, namespace: default}
`)
	o.Row("example.com/ingress | Settings.example.com/main")

	o.Create(`spec = null`, "spec.controller: Required")
	o.Create(`spec.controller = Bad Value!`, "spec.controller: Invalid")
	o.Create(`spec.controller = `+kindtest.Long, "spec.controller: Invalid", "spec.controller: TooLong")
	o.Create(`spec.parameters.apiGroup = ""`, "spec.parameters.apiGroup: Invalid")
	o.Create(`spec.parameters.kind = null`, "spec.parameters.kind: Required")
	o.Create(`spec.parameters.kind = ../x`, "spec.parameters.kind: Invalid")
	o.Create(`spec.parameters.name = null`, "spec.parameters.name: Required")
	o.Create(`spec.parameters.name = ../x`, "spec.parameters.name: Invalid")
	o.Create(`spec.parameters.scope = null`, "spec.parameters.namespace: Forbidden")
	o.Create(`spec.parameters.scope = ""`, "spec.parameters.scope: NotSupported")
	o.Create(`spec.parameters.namespace = null`, "spec.parameters.namespace: Required")
	o.Create(`spec.parameters.namespace = ""`, "spec.parameters.namespace: Invalid")
	o.Create(`metadata.name = A_b`, "metadata.name: Invalid")

}

func TestIPAddress(t *testing.T) {
	o := kindtest.Of(t, networking.IPAddress, `
metadata: {name: 10.200.0.5}
spec: {parentRef: {group: example.com, resource: services, namespace: default, name: web}}
`)
	o.Row("services.example.com/default/web")

	o.Create(`spec = null`, "spec.parentRef: Required")
	o.Create(`spec.parentRef.group = Bad Value!`, "spec.parentRef.group: Invalid")
	o.Create(`spec.parentRef.resource = null`, "spec.parentRef.resource: Required")
	o.Create(`spec.parentRef.resource = ../x`, "spec.parentRef.resource: Invalid")
	o.Create(`spec.parentRef.namespace = ../x`, "spec.parentRef.namespace: Invalid")
	o.Create(`spec.parentRef.name = null`, "spec.parentRef.name: Required")
	o.Create(`spec.parentRef.name = ../x`, "spec.parentRef.name: Invalid")
	o.Create(`metadata.name = A_b`, "metadata.name: Invalid")

	o.Update(`spec.parentRef.group = ""`, "spec.parentRef: Invalid")

}

func TestServiceCIDR(t *testing.T) {
	o := kindtest.Of(t, networking.ServiceCIDR, `
spec: {cidrs: [10.201.0.0/24, "fd00::/112"]}
`)
	o.Row("10.201.0.0/24,fd00::/112")

	o.Create(`spec = null`, "spec.cidrs: Required")
	o.Create(`spec.cidrs[2] = 10.201.0.0/24`, "spec.cidrs: Invalid")
	o.Create(`metadata.name = A_b`, "metadata.name: Invalid")

	o.Update(`spec.cidrs[0] = 10.0.0.0/8`, "spec.cidrs[0]: Invalid")

	o.Create(`spec.cidrs = [10.0.0.0/24]`).Update(`spec.cidrs[1] = fd00::/112`)

}
