package autoscaling_test

import (
	"testing"

	"github.com/yawl-dev/yawl/internal/api/kind/kindtest"
	"github.com/yawl-dev/yawl/internal/api/kinds/autoscaling"
)

func TestHorizontalPodAutoscaler(t *testing.T) {
	o := kindtest.Of(t, autoscaling.HorizontalPodAutoscaler, `
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 2
  maxReplicas: 5
  metrics:
  - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}
  - {type: ContainerResource, containerResource: {name: memory, container: app, target: {type: AverageValue, averageValue: 1Gi}}}
  - {type: Pods, pods: {metric: {name: rate, selector: {matchLabels: {a: b}}}, target: {type: AverageValue, averageValue: "10"}}}
  - type: Object
    object: {describedObject: {apiVersion: v1, kind: Service, name: web}, metric: {name: hits}, target: {type: Value, value: "5"}}
  - {type: External, external: {metric: {name: queue}, target: {type: AverageValue, averageValue: "30"}}}
  behavior:
    scaleUp: {stabilizationWindowSeconds: 10, selectPolicy: Min, policies: [{type: Pods, value: 1, periodSeconds: 10}]}
    scaleDown: {selectPolicy: Disabled}
`)
	const status = `status =
  currentReplicas: 2
  desiredReplicas: 3
  currentMetrics:
  - {type: Resource, resource: {name: cpu, current: {averageUtilization: 70, averageValue: 70m}}}
  - {type: ContainerResource, containerResource: {name: memory, container: app, current: {averageValue: 2Gi}}}
  - {type: Pods, pods: {metric: {name: rate}, current: {averageValue: "7"}}}
  - {type: Object, object: {describedObject: {kind: Service, name: web}, metric: {name: hits}, current: {value: "4"}}}
  - {type: External, external: {metric: {name: queue}, current: {averageValue: "3"}}}
  conditions: [{type: AbleToScale, status: "True", reason: Ready, lastTransitionTime: "2026-01-01T00:00:00Z"}]`
	o.Row("Deployment/web | cpu: <unknown>/50%, memory: <unknown>/1Gi + 3 more... | 2 | 5 | 0")
	o.Update(`spec.maxReplicas = 6`).Has(`metadata.generation = null`)
	o.Create(`spec.minReplicas = null`).Has(`spec.minReplicas = 1`)
	o.Create(`spec.metrics = null`).Has(`spec.metrics = [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}}]`)
	o.Create(`spec.behavior.scaleUp.selectPolicy = null`).Has(`spec.behavior.scaleUp.selectPolicy = Max`)
	o.Create(`spec.behavior.scaleUp.policies = null`).Has(`spec.behavior.scaleUp.policies = [{type: Pods, value: 4, periodSeconds: 15}, {type: Percent, value: 100, periodSeconds: 15}]`)
	o.Create(`spec.behavior.scaleDown = null`).Has(`spec.behavior.scaleDown = {selectPolicy: Max, policies: [{type: Percent, value: 100, periodSeconds: 15}]}`)
	o.Create(`spec.behavior.scaleDown.selectPolicy = null`).Has(`spec.behavior.scaleDown.selectPolicy = Max`)

	o.Create(`spec.scaleTargetRef.apiVersion = ""`, "spec.scaleTargetRef.apiVersion: Invalid")
	o.Create(`spec.scaleTargetRef.kind = null`, "spec.scaleTargetRef.kind: Required")
	o.Create(`spec.scaleTargetRef.kind = ../x`, "spec.scaleTargetRef.kind: Invalid")
	o.Create(`spec.scaleTargetRef.name = null`, "spec.scaleTargetRef.name: Required")
	o.Create(`spec.scaleTargetRef.name = ../x`, "spec.scaleTargetRef.name: Invalid")
	o.Create(`spec.minReplicas = -1`, "spec.minReplicas: Invalid")
	o.Create(`spec.minReplicas = 101`, "spec.maxReplicas: Invalid")
	o.Create(`spec.metrics[0] = {}`, "spec.metrics[0].type: NotSupported", "spec.metrics[0].type: Required")
	o.Create(`spec.metrics[0].type = Bad Value!`, "spec.metrics[0].type: NotSupported")
	o.Create(`spec.metrics[0].resource = null`, "spec.metrics[0].resource: Required")
	o.Create(`spec.metrics[0].resource.name = null`, "spec.metrics[0].resource.name: Required")
	o.Create(`spec.metrics[0].resource.target.type = null`, "spec.metrics[0].resource.target.type: Invalid", "spec.metrics[0].resource.target.type: Required")
	o.Create(`spec.metrics[0].resource.target.type = Bad Value!`, "spec.metrics[0].resource.target.type: Invalid")
	o.Create(`spec.metrics[0].resource.target.averageUtilization = null`, "spec.metrics[0].resource.target.averageUtilization: Required")
	o.Create(`spec.metrics[0].resource.target.averageUtilization = -1`, "spec.metrics[0].resource.target.averageUtilization: Invalid")
	o.Create(`spec.metrics[1].containerResource = null`, "spec.metrics[1].containerResource: Required")
	o.Create(`spec.metrics[1].containerResource.name = null`, "spec.metrics[1].containerResource.name: Required")
	o.Create(`spec.metrics[1].containerResource.name = Bad Value!`, "spec.metrics[1].containerResource.name: Invalid")
	o.Create(`spec.metrics[1].containerResource.container = null`, "spec.metrics[1].containerResource.container: Required")
	o.Create(`spec.metrics[1].containerResource.container = Bad Value!`, "spec.metrics[1].containerResource.container: Invalid")
	o.Create(`spec.metrics[1].containerResource.target.type = null`,
		"spec.metrics[1].containerResource.target.type: Invalid",
		"spec.metrics[1].containerResource.target.type: Required")
	o.Create(`spec.metrics[1].containerResource.target.type = Bad Value!`, "spec.metrics[1].containerResource.target.type: Invalid")
	o.Create(`spec.metrics[1].containerResource.target.averageValue = null`, "spec.metrics[1].containerResource.target.averageUtilization: Required")
	o.Create(`spec.metrics[1].containerResource.target.averageValue = '-1'`, "spec.metrics[1].containerResource.target.averageValue: Invalid")
	o.Create(`spec.metrics[2].pods = null`, "spec.metrics[2].pods: Required")
	o.Create(`spec.metrics[2].pods.metric = null`, "spec.metrics[2].pods.metric.name: Required")
	o.Create(`spec.metrics[2].pods.metric.name = ../x`, "spec.metrics[2].pods.metric.name: Invalid")
	o.Create(`spec.metrics[2].pods.target.type = null`, "spec.metrics[2].pods.target.type: Invalid", "spec.metrics[2].pods.target.type: Required")
	o.Create(`spec.metrics[2].pods.target.type = Bad Value!`, "spec.metrics[2].pods.target.type: Invalid")
	o.Create(`spec.metrics[2].pods.target.averageValue = null`, "spec.metrics[2].pods.target.averageValue: Required")
	o.Create(`spec.metrics[2].pods.target.averageValue = '-1'`, "spec.metrics[2].pods.target.averageValue: Invalid")
	o.Create(`spec.metrics[3].object = null`, "spec.metrics[3].object: Required")
	o.Create(`spec.metrics[3].object.describedObject.kind = null`, "spec.metrics[3].object.describedObject.kind: Required")
	o.Create(`spec.metrics[3].object.describedObject.kind = ../x`, "spec.metrics[3].object.describedObject.kind: Invalid")
	o.Create(`spec.metrics[3].object.describedObject.name = null`, "spec.metrics[3].object.describedObject.name: Required")
	o.Create(`spec.metrics[3].object.describedObject.name = ../x`, "spec.metrics[3].object.describedObject.name: Invalid")
	o.Create(`spec.metrics[3].object.metric = null`, "spec.metrics[3].object.metric.name: Required")
	o.Create(`spec.metrics[3].object.metric.name = ../x`, "spec.metrics[3].object.metric.name: Invalid")
	o.Create(`spec.metrics[3].object.target.type = null`, "spec.metrics[3].object.target.type: Invalid", "spec.metrics[3].object.target.type: Required")
	o.Create(`spec.metrics[3].object.target.type = Bad Value!`, "spec.metrics[3].object.target.type: Invalid")
	o.Create(`spec.metrics[3].object.target.value = null`, "spec.metrics[3].object.target.averageValue: Required")
	o.Create(`spec.metrics[3].object.target.value = '-1'`, "spec.metrics[3].object.target.value: Invalid")
	o.Create(`spec.metrics[4].external = null`, "spec.metrics[4].external: Required")
	o.Create(`spec.metrics[4].external.metric = null`, "spec.metrics[4].external.metric.name: Required")
	o.Create(`spec.metrics[4].external.metric.name = ../x`, "spec.metrics[4].external.metric.name: Invalid")
	o.Create(`spec.metrics[4].external.target.type = null`, "spec.metrics[4].external.target.type: Invalid", "spec.metrics[4].external.target.type: Required")
	o.Create(`spec.metrics[4].external.target.type = Bad Value!`, "spec.metrics[4].external.target.type: Invalid")
	o.Create(`spec.metrics[4].external.target.averageValue = null`, "spec.metrics[4].external.target.averageValue: Required")
	o.Create(`spec.metrics[4].external.target.averageValue = '-1'`, "spec.metrics[4].external.target.averageValue: Invalid")
	o.Create(`spec.behavior.scaleUp.stabilizationWindowSeconds = -1`, "spec.behavior.scaleUp.stabilizationWindowSeconds: Invalid")
	o.Create(`spec.behavior.scaleUp.selectPolicy = ""`, "spec.behavior.scaleUp.selectPolicy: NotSupported")
	o.Create(`spec.behavior.scaleUp.policies[0] = null`, "spec.behavior.scaleUp.policies: Required")
	o.Create(`spec.behavior.scaleUp.policies[0].type = ""`, "spec.behavior.scaleUp.policies[0].type: NotSupported")
	o.Create(`spec.behavior.scaleUp.policies[0].value = -1`, "spec.behavior.scaleUp.policies[0].value: Invalid")
	o.Create(`spec.behavior.scaleUp.policies[0].periodSeconds = -1`, "spec.behavior.scaleUp.policies[0].periodSeconds: Invalid")
	o.Create(`spec.behavior.scaleDown.selectPolicy = ""`, "spec.behavior.scaleDown.selectPolicy: NotSupported")
	o.Create(`metadata.name = A_b`, "metadata.name: Invalid")

	written := o.Status(status)
	written.Row("Deployment/web | cpu: 70%/50%, memory: 2Gi/1Gi + 3 more... | 2 | 5 | 2")
	o.Status(status+`; status.currentReplicas = -1`, "status.currentReplicas: Invalid")
	o.Status(status+`; status.desiredReplicas = -1`, "status.desiredReplicas: Invalid")

}
