package resource_test

import (
	"testing"

	"github.com/yawl-dev/yawl/internal/api/kind/kindtest"
	"github.com/yawl-dev/yawl/internal/api/kinds/resource"
)

func TestDeviceClass(t *testing.T) {
	o := kindtest.Of(t, resource.DeviceClass, `
spec:
  selectors: [{cel: {expression: device.driver == 'gpu.example.com'}}]
  config: [{opaque: {driver: gpu.example.com, parameters: {a: b}}}]
`)

	o.Create(`spec.selectors[0] = {}`, "spec.selectors[0].cel: Required")
	o.Create(`spec.selectors[0].cel.expression = ""`, "spec.selectors[0].cel.expression: Invalid")
	o.Create(`spec.config[0] = {}`, "spec.config[0].opaque: Required")
	o.Create(`spec.config[0].opaque.driver = null`, "spec.config[0].opaque.driver: Invalid", "spec.config[0].opaque.driver: Required")
	o.Create(`spec.config[0].opaque.driver = Bad Value!`, "spec.config[0].opaque.driver: Invalid")
	o.Create(`spec.config[0].opaque.driver = `+kindtest.Long, "spec.config[0].opaque.driver: Invalid", "spec.config[0].opaque.driver: TooLong")
	o.Create(`spec.config[0].opaque.parameters = null`, "spec.config[0].opaque.parameters: Required")
	o.Create(`metadata.name = A_b`, "metadata.name: Invalid")

}

func TestResourceClaim(t *testing.T) {
	o := kindtest.Of(t, resource.ResourceClaim, `
spec:
  devices:
    requests:
    - name: gpu
      exactly: {deviceClassName: gpu, allocationMode: ExactCount, count: 2, selectors: [{cel: {expression: "device.attributes['example.com'].big"}}]}
    - name: nic
      firstAvailable: [{name: fast, deviceClassName: nic, allocationMode: All}]
    constraints: [{requests: [gpu, nic/fast], matchAttribute: example.com/bus}]
    config: [{requests: [gpu], opaque: {driver: gpu.example.com, parameters: {a: b}}}]
`)
	const status = `status =
  allocation:
    devices:
      results: [{request: gpu, driver: gpu.example.com, pool: node-1, device: gpu-0}]
      config: [{source: FromClaim, requests: [gpu], opaque: {driver: gpu.example.com, parameters: {a: b}}}]
    nodeSelector: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Exists}]}]}
  reservedFor: [{resource: pods, name: web, uid: "1"}]
  devices:
  - driver: gpu.example.com
    pool: node-1
    device: gpu-0
    data: {a: b}
    conditions: [{type: Ready, status: "True", reason: Fine, lastTransitionTime: "2026-01-01T00:00:00Z"}]
    networkData: {interfaceName: eth1, ips: [10.0.0.1/24], hardwareAddress: "02:00:00:00:00:01"}`
	o.Row("pending")
	o.Create(`spec.devices = null`).Has(`spec.devices = {requests: null}`)
	o.Create(`spec.devices.requests[0].exactly.allocationMode = null`).Has(`spec.devices.requests[0].exactly.allocationMode = ExactCount`)
	o.Create(`spec.devices.requests[0].exactly.count = null`).Has(`spec.devices.requests[0].exactly.count = 1`)
	o.Create(`spec.devices.requests[1].firstAvailable[0].allocationMode = null`).Has(`spec.devices.requests[1].firstAvailable[0].allocationMode = ExactCount`)

	o.Create(`spec.devices.requests[0].exactly = null`, "spec.devices.requests[0]: Required")
	o.Create(`spec.devices.requests[0].exactly = {}`, "spec.devices.requests[0].exactly.deviceClassName: Required")
	o.Create(`spec.devices.requests[0].exactly.deviceClassName = Bad Value!`, "spec.devices.requests[0].exactly.deviceClassName: Invalid")
	o.Create(`spec.devices.requests[0].exactly.allocationMode = Bad Value!`, "spec.devices.requests[0].exactly.allocationMode: NotSupported")
	o.Create(`spec.devices.requests[0].exactly.count = -1`, "spec.devices.requests[0].exactly.count: Invalid")
	o.Create(`spec.devices.requests[0].exactly.selectors[0] = {}`, "spec.devices.requests[0].exactly.selectors[0].cel: Required")
	o.Create(`spec.devices.requests[0].exactly.selectors[0].cel.expression = ""`, "spec.devices.requests[0].exactly.selectors[0].cel.expression: Invalid")
	o.Create(`spec.devices.requests[1].name = ""`, "spec.devices.constraints[0].requests[1]: Invalid", "spec.devices.requests[1].name: Invalid")
	o.Create(`spec.devices.requests[1].name = other`, "spec.devices.constraints[0].requests[1]: Invalid")
	o.Create(`spec.devices.requests[1].firstAvailable[1] = {name: fast, deviceClassName: nic, allocationMode: All}`,
		"spec.devices.requests[1].firstAvailable[1].name: Duplicate")
	o.Create(`spec.devices.requests[1].firstAvailable[0].name = ""`,
		"spec.devices.constraints[0].requests[1]: Invalid",
		"spec.devices.requests[1].firstAvailable[0].name: Invalid")
	o.Create(`spec.devices.requests[1].firstAvailable[0].deviceClassName = null`, "spec.devices.requests[1].firstAvailable[0].deviceClassName: Required")
	o.Create(`spec.devices.requests[1].firstAvailable[0].deviceClassName = Bad Value!`, "spec.devices.requests[1].firstAvailable[0].deviceClassName: Invalid")
	o.Create(`spec.devices.requests[1].firstAvailable[0].allocationMode = Bad Value!`, "spec.devices.requests[1].firstAvailable[0].allocationMode: NotSupported")
	o.Create(`spec.devices.constraints[0] = {}`, "spec.devices.constraints[0].matchAttribute: Required")
	o.Create(`spec.devices.constraints[0].requests[2] = gpu`, "spec.devices.constraints[0].requests[2]: Duplicate")
	o.Create(`spec.devices.constraints[0].matchAttribute = Bad Value!`, "spec.devices.constraints[0].matchAttribute: Invalid")
	o.Create(`spec.devices.constraints[0].matchAttribute = `+kindtest.Long,
		"spec.devices.constraints[0].matchAttribute: Invalid",
		"spec.devices.constraints[0].matchAttribute: TooLong")
	o.Create(`spec.devices.config[0] = {}`, "spec.devices.config[0].opaque: Required")
	o.Create(`spec.devices.config[0].requests[1] = gpu`, "spec.devices.config[0].requests[1]: Duplicate")
	o.Create(`spec.devices.config[0].requests[1] = '*'`, "spec.devices.config[0].requests[1]: Invalid")
	o.Create(`spec.devices.config[0].opaque.driver = null`, "spec.devices.config[0].opaque.driver: Invalid", "spec.devices.config[0].opaque.driver: Required")
	o.Create(`spec.devices.config[0].opaque.driver = Bad Value!`, "spec.devices.config[0].opaque.driver: Invalid")
	o.Create(`spec.devices.config[0].opaque.driver = `+kindtest.Long, "spec.devices.config[0].opaque.driver: Invalid", "spec.devices.config[0].opaque.driver: TooLong")
	o.Create(`spec.devices.config[0].opaque.parameters = null`, "spec.devices.config[0].opaque.parameters: Required")
	o.Create(`metadata.name = A_b`, "metadata.name: Invalid")

	o.Update(`spec.devices.requests[0].exactly.deviceClassName = other`, "spec: Invalid")

	written := o.Status(status)
	written.Row("allocated,reserved")
	written.Status(`status.allocation = null; status.reservedFor = null`).Has(`status.devices = null`)
	o.Status(status+`; status.allocation = null`, "status.devices[0]: Invalid", "status.reservedFor: Forbidden")
	o.Status(status+`; status.allocation.devices.results[0].request = ""`, "status.allocation.devices.results[0].request: Invalid")
	o.Status(status+`; status.allocation.devices.results[0].driver = null`,
		"status.allocation.devices.results[0].driver: Invalid",
		"status.allocation.devices.results[0].driver: Required",
		"status.devices[0]: Invalid")
	o.Status(status+`; status.allocation.devices.results[0].driver = Bad Value!`, "status.allocation.devices.results[0].driver: Invalid", "status.devices[0]: Invalid")
	o.Status(status+`; status.allocation.devices.results[0].driver = other`, "status.devices[0]: Invalid")
	o.Status(status+`; status.allocation.devices.results[0].driver = `+kindtest.Long,
		"status.allocation.devices.results[0].driver: Invalid",
		"status.allocation.devices.results[0].driver: TooLong",
		"status.devices[0]: Invalid")
	o.Status(status+`; status.allocation.devices.results[0].pool = null`, "status.allocation.devices.results[0].pool: Required", "status.devices[0]: Invalid")
	o.Status(status+`; status.allocation.devices.results[0].pool = Bad Value!`, "status.allocation.devices.results[0].pool: Invalid", "status.devices[0]: Invalid")
	o.Status(status+`; status.allocation.devices.results[0].pool = `+kindtest.Long,
		"status.allocation.devices.results[0].pool: Invalid",
		"status.allocation.devices.results[0].pool: TooLong",
		"status.devices[0]: Invalid")
	o.Status(status+`; status.allocation.devices.results[0].device = ""`, "status.allocation.devices.results[0].device: Invalid", "status.devices[0]: Invalid")
	o.Status(status+`; status.allocation.devices.config[0].source = null`, "status.allocation.devices.config[0].source: Required")
	o.Status(status+`; status.allocation.devices.config[0].source = Bad Value!`, "status.allocation.devices.config[0].source: NotSupported")
	o.Status(status+`; status.allocation.devices.config[0].requests[1] = gpu`, "status.allocation.devices.config[0].requests[1]: Duplicate")
	o.Status(status+`; status.allocation.devices.config[0].requests[1] = '*'`, "status.allocation.devices.config[0].requests[1]: Invalid")
	o.Status(status+`; status.allocation.devices.config[0].opaque = null`, "status.allocation.devices.config[0].opaque: Required")
	o.Status(status+`; status.allocation.devices.config[0].opaque.driver = null`,
		"status.allocation.devices.config[0].opaque.driver: Invalid",
		"status.allocation.devices.config[0].opaque.driver: Required")
	o.Status(status+`; status.allocation.devices.config[0].opaque.driver = Bad Value!`, "status.allocation.devices.config[0].opaque.driver: Invalid")
	o.Status(status+`; status.allocation.devices.config[0].opaque.driver = `+kindtest.Long,
		"status.allocation.devices.config[0].opaque.driver: Invalid",
		"status.allocation.devices.config[0].opaque.driver: TooLong")
	o.Status(status+`; status.allocation.devices.config[0].opaque.parameters = null`, "status.allocation.devices.config[0].opaque.parameters: Required")
	o.Status(status+`; status.allocation.nodeSelector = {}`, "status.allocation.nodeSelector.nodeSelectorTerms: Required")
	o.Status(status+`; status.allocation.nodeSelector.nodeSelectorTerms[0].matchExpressions[0].key = ""`,
		"status.allocation.nodeSelector.nodeSelectorTerms[0].matchExpressions[0].key: Invalid")
	o.Status(status+`; status.allocation.nodeSelector.nodeSelectorTerms[0].matchExpressions[0].operator = ""`,
		"status.allocation.nodeSelector.nodeSelectorTerms[0].matchExpressions[0].operator: Invalid")
	o.Status(status+`; status.reservedFor[1] = {resource: pods, name: web, uid: '1'}`, "status.reservedFor[1].uid: Duplicate")
	o.Status(status+`; status.reservedFor[0].resource = null`, "status.reservedFor[0].resource: Required")
	o.Status(status+`; status.reservedFor[0].name = null`, "status.reservedFor[0].name: Required")
	o.Status(status+`; status.reservedFor[0].uid = null`, "status.reservedFor[0].uid: Required")
	o.Status(status+`; status.devices[0].driver = null`, "status.devices[0].driver: Invalid", "status.devices[0].driver: Required", "status.devices[0]: Invalid")
	o.Status(status+`; status.devices[0].driver = Bad Value!`, "status.devices[0].driver: Invalid", "status.devices[0]: Invalid")
	o.Status(status+`; status.devices[0].driver = `+kindtest.Long, "status.devices[0].driver: Invalid", "status.devices[0].driver: TooLong", "status.devices[0]: Invalid")
	o.Status(status+`; status.devices[0].pool = null`, "status.devices[0].pool: Required", "status.devices[0]: Invalid")
	o.Status(status+`; status.devices[0].pool = Bad Value!`, "status.devices[0].pool: Invalid", "status.devices[0]: Invalid")
	o.Status(status+`; status.devices[0].pool = `+kindtest.Long, "status.devices[0].pool: Invalid", "status.devices[0].pool: TooLong", "status.devices[0]: Invalid")
	o.Status(status+`; status.devices[0].device = ""`, "status.devices[0].device: Invalid", "status.devices[0]: Invalid")
	o.Status(status+`; status.devices[0].conditions[0].type = Bad Value!`, "status.devices[0].conditions[0].type: Invalid")
	o.Status(status+`; status.devices[0].conditions[0].status = Bad Value!`, "status.devices[0].conditions[0].status: NotSupported")
	o.Status(status+`; status.devices[0].conditions[0].reason = null`, "status.devices[0].conditions[0].reason: Required")
	o.Status(status+`; status.devices[0].conditions[0].reason = Bad Value!`, "status.devices[0].conditions[0].reason: Invalid")
	o.Status(status+`; status.devices[0].conditions[0].lastTransitionTime = null`, "status.devices[0].conditions[0].lastTransitionTime: Required")
	o.Status(status+`; status.devices[0].networkData.interfaceName = `+kindtest.Long, "status.devices[0].networkData.interfaceName: TooLong")
	o.Status(status+`; status.devices[0].networkData.ips[1] = 10.0.0.1/24`, "status.devices[0].networkData.ips[1]: Duplicate")
	o.Status(status+`; status.devices[0].networkData.ips[1] = '*'`, "status.devices[0].networkData.ips[1]: Invalid")
	o.Status(status+`; status.devices[0].networkData.hardwareAddress = `+kindtest.Long, "status.devices[0].networkData.hardwareAddress: TooLong")

	written.Status(`status.allocation.devices.results[1] = {request: gpu, driver: gpu.example.com, pool: node-1, device: gpu-0}`, "status.allocation: Invalid")

}

func TestResourceClaimTemplate(t *testing.T) {
	o := kindtest.Of(t, resource.ResourceClaimTemplate, `
spec:
  metadata: {labels: {a: b}, annotations: {a: b}}
  spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu}}]}}
`)
	o.Create(`spec.spec = null`).Has(`spec.spec = {devices: {requests: null}}`)
	o.Create(`spec.spec.devices = null`).Has(`spec.spec.devices = {requests: null}`)

	o.Create(`spec.metadata.labels.a = Bad Value!`, "spec.metadata.labels: Invalid")
	o.Create(`spec.spec.devices.requests[1] = {name: gpu, exactly: {deviceClassName: gpu}}`, "spec.spec.devices.requests[1].name: Duplicate")
	o.Create(`spec.spec.devices.requests[0].name = ""`, "spec.spec.devices.requests[0].name: Invalid")
	o.Create(`spec.spec.devices.requests[0].exactly = null`, "spec.spec.devices.requests[0]: Required")
	o.Create(`spec.spec.devices.requests[0].exactly = {}`, "spec.spec.devices.requests[0].exactly.deviceClassName: Required")
	o.Create(`spec.spec.devices.requests[0].exactly.deviceClassName = Bad Value!`, "spec.spec.devices.requests[0].exactly.deviceClassName: Invalid")
	o.Create(`metadata.name = A_b`, "metadata.name: Invalid")

	o.Update(`spec.metadata.labels.a = ""`, "spec: Invalid")

	o.Create(`spec.metadata.name = fixed`, "spec.metadata.name: Forbidden")

}

func TestResourceSlice(t *testing.T) {
	o := kindtest.Of(t, resource.ResourceSlice, `
spec:
  driver: gpu.example.com
  pool: {name: node-1, generation: 1, resourceSliceCount: 1}
  nodeName: node-1
  devices:
  - name: gpu-0
    attributes: {model: {string: big}, cores: {int: 4}, firmware: {version: 1.0.0}, example.com/new: {bool: true}}
    capacity: {memory: {value: 1Gi}}
`)
	o.Row("node-1 | gpu.example.com | node-1")
	o.Create(`spec.devices[0].capacity.memory.value = null`).Has(`spec.devices[0].capacity.memory.value = '0'`)

	o.Create(`spec.driver = null`, "spec.driver: Invalid", "spec.driver: Required")
	o.Create(`spec.driver = Bad Value!`, "spec.driver: Invalid")
	o.Create(`spec.driver = `+kindtest.Long, "spec.driver: Invalid", "spec.driver: TooLong")
	o.Create(`spec.pool.name = null`, "spec.pool.name: Required")
	o.Create(`spec.pool.name = Bad Value!`, "spec.pool.name: Invalid")
	o.Create(`spec.pool.name = `+kindtest.Long, "spec.pool.name: Invalid", "spec.pool.name: TooLong")
	o.Create(`spec.pool.generation = -1`, "spec.pool.generation: Invalid")
	o.Create(`spec.pool.resourceSliceCount = -1`, "spec.pool.resourceSliceCount: Invalid")
	o.Create(`spec.nodeName = null`, "spec: Required")
	o.Create(`spec.nodeName = Bad Value!`, "spec.nodeName: Invalid")
	o.Create(`spec.devices[0].name = ""`, "spec.devices[0].name: Invalid")
	o.Create(`spec.devices[0].attributes.model = {}`, "spec.devices[0].attributes[model]: Required")
	o.Create(`spec.devices[0].attributes.model.string = `+kindtest.Long, "spec.devices[0].attributes[model].string: TooLong")
	o.Create(`spec.devices[0].attributes.firmware.version = ""`, "spec.devices[0].attributes[firmware].version: Invalid")
	o.Create(`spec.devices[0].attributes.firmware.version = `+kindtest.Long,
		"spec.devices[0].attributes[firmware].version: Invalid",
		"spec.devices[0].attributes[firmware].version: TooLong")
	o.Create(`metadata.name = A_b`, "metadata.name: Invalid")

	o.Update(`spec.driver = other`, "spec.driver: Invalid")
	o.Update(`spec.pool.name = other`, "spec.pool.name: Invalid")
	o.Update(`spec.nodeName = other`, "spec.nodeName: Invalid")

	o.Create(`spec.allNodes = true`, "spec: Invalid")
	o.Create(`spec.devices[0].allNodes = true`, "spec.devices[0]: Invalid")
	o.Create(`spec.nodeName = null; spec.perDeviceNodeSelection = true`, "spec.devices[0]: Required")
	o.Create(`spec.devices = null; spec.sharedCounters = [{name: memory}]`, "spec.sharedCounters[0].counters: Required")

}

func TestResourceSliceSelector(t *testing.T) {
	o := kindtest.Of(t, resource.ResourceSlice, `
spec:
  driver: gpu.example.com
  pool: {name: rack/a, generation: 1, resourceSliceCount: 1}
  nodeSelector: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: In, values: [b]}]}]}
`)
	o.Row(" | gpu.example.com | rack/a")

	o.Create(`spec.nodeSelector = {}`, "spec.nodeSelector.nodeSelectorTerms: Invalid", "spec.nodeSelector.nodeSelectorTerms: Required")
	o.Create(`spec.nodeSelector.nodeSelectorTerms[1] = {matchExpressions: [{key: a, operator: In, values: [b]}]}`, "spec.nodeSelector.nodeSelectorTerms: Invalid")
	o.Create(`spec.nodeSelector.nodeSelectorTerms[0].matchExpressions[0].key = ""`, "spec.nodeSelector.nodeSelectorTerms[0].matchExpressions[0].key: Invalid")
	o.Create(`spec.nodeSelector.nodeSelectorTerms[0].matchExpressions[0].operator = ""`, "spec.nodeSelector.nodeSelectorTerms[0].matchExpressions[0].operator: Invalid")
	o.Create(`spec.nodeSelector.nodeSelectorTerms[0].matchExpressions[0].values = null`, "spec.nodeSelector.nodeSelectorTerms[0].matchExpressions[0].values: Required")
	o.Create(`spec.nodeSelector.nodeSelectorTerms[0].matchExpressions[0].values[1] = '*'`, "spec.nodeSelector.nodeSelectorTerms[0].matchExpressions[0].values[1]: Invalid")

}
