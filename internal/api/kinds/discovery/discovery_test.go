package discovery_test

import (
	"testing"

	"github.com/yawl-dev/yawl/internal/api/kind/kindtest"
	"github.com/yawl-dev/yawl/internal/api/kinds/discovery"
)

func TestEndpointSlice(t *testing.T) {
	o := kindtest.Of(t, discovery.EndpointSlice, `
addressType: IPv4
endpoints:
- addresses: [10.0.0.1]
  conditions: {ready: true}
  hostname: web-0
  nodeName: node-1
  zone: a
  deprecatedTopology: {a: b}
  hints: {forZones: [{name: a}], forNodes: [{name: node-1}]}
ports:
- {name: http, protocol: TCP, port: 80, appProtocol: http}
- {}
`)
	o.Row("IPv4 | 80, | 10.0.0.1")
	o.Create(`ports[0].protocol = null`).Has(`ports[0].protocol = TCP`)

	o.Create(`addressType = null`, "addressType: Required")
	o.Create(`addressType = Bad Value!`, "addressType: NotSupported")
	o.Create(`endpoints[0] = {}`, "endpoints[0].addresses: Required")
	o.Create(`endpoints[0].addresses[1] = '*'`, "endpoints[0].addresses[1]: Invalid")
	o.Create(`endpoints[0].hostname = ""`, "endpoints[0].hostname: Invalid")
	o.Create(`endpoints[0].nodeName = ""`, "endpoints[0].nodeName: Invalid")
	o.Create(`endpoints[0].hints.forZones[1] = {name: a}`, "endpoints[0].hints.forZones[1].name: Duplicate")
	o.Create(`endpoints[0].hints.forZones[0].name = Bad Value!`, "endpoints[0].hints.forZones[0].name: Invalid")
	o.Create(`endpoints[0].hints.forNodes[1] = {name: node-1}`, "endpoints[0].hints.forNodes[1].name: Duplicate")
	o.Create(`endpoints[0].hints.forNodes[0].name = ""`, "endpoints[0].hints.forNodes[0].name: Invalid")
	o.Create(`ports[2] = {name: http, protocol: TCP, port: 80, appProtocol: http}`, "ports[2].name: Duplicate")
	o.Create(`ports[0].name = Bad Value!`, "ports[0].name: Invalid")
	o.Create(`ports[0].protocol = ""`, "ports[0].protocol: NotSupported")
	o.Create(`ports[0].appProtocol = ""`, "ports[0].appProtocol: Invalid")
	o.Create(`metadata.name = A_b`, "metadata.name: Invalid")

	o.Has(`endpoints[0].deprecatedTopology = null; ports[1] = {name: "", protocol: TCP}`)
	o.Update(`metadata.labels.a = b`).Has(`metadata.generation = 2`)
	o.Update(`endpoints[0].addresses = [10.0.0.1, 10.0.0.2, 10.0.0.3, 10.0.0.4]`).Row("IPv4 | 80, | 10.0.0.1,10.0.0.2,10.0.0.3 + 1 more...")
	o.Create(`addressType = FQDN; endpoints[0].addresses = [example.com]`).Warns("deprecated")
	o.Create(`addressType = IPv6; endpoints[0].addresses = ["fd00::1", "fd00:0::2"]`, "endpoints[0].addresses[1]: Invalid")

}
