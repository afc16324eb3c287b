package core

import (
	"testing"

	"github.com/yawl-dev/yawl/internal/api/kind/kindtest"
)

func TestNamespace(t *testing.T) {
	ns := kindtest.Of(t, Namespace, `{}`).Has(`spec.finalizers = [kubernetes]; metadata.labels[kubernetes.io/metadata.name] = example`).Row("Active")
	ns.Create(`metadata.name = a.b; spec.finalizers = [mine]`, "metadata.name: Invalid", "spec.finalizers: Invalid")
	ns.Update(`spec.finalizers = null; metadata.labels = null`).Has(`spec.finalizers = [kubernetes]; metadata.labels[kubernetes.io/metadata.name] = example`)
	ns.Part("finalize", `spec.finalizers = null; status.phase = Terminating`).Has(`spec.finalizers = null; status.phase = Active`)
	ns.Status(`status.phase = Terminating`, "status.Phase: Invalid")
}

func TestNode(t *testing.T) {
	node := kindtest.Of(t, Node, `status: {capacity: {cpu: 2}, nodeInfo: {kubeletVersion: v1}}`).Has(`status.allocatable.cpu = "2"`)
	node.Create(`spec.taints = [{key: a}, {key: b, effect: NoSchedule}, {key: b, effect: NoSchedule}]`, "metadata.taints[0].effect: Required", "metadata.taints[2]: Duplicate")
	node.Create(`spec.podCIDRs = [10.0.0.0/24, 10.0.1.0/24]`, "spec.podCIDRs: Invalid")
	node.Update(`spec = {podCIDR: 10.0.0.0/24, providerID: a}`).Has(`spec.podCIDRs = [10.0.0.0/24]`).
		Update(`spec = {}`, "spec.podCIDRs: Forbidden", "spec.providerID: Forbidden")
	node.Status(`status.capacity.pods = 1.5; status.addresses = [{address: a}, {address: a}]`, "status.capacity.pods: Invalid", "status.addresses[1]: Duplicate")
	node.Update(`spec.unschedulable = true; metadata.labels[node-role.kubernetes.io/worker] = ""`).
		Status(`status.conditions = [{type: Ready, status: "True"}]; status.addresses = [{type: InternalIP, address: 10.0.0.1}]`).
		Row("Ready,SchedulingDisabled | worker | v1 | 10.0.0.1 | <none> | <unknown> | <unknown> | <unknown>")
}

func TestServiceAccount(t *testing.T) {
	kindtest.Of(t, ServiceAccount, `secrets: [{name: a, namespace: other}]`).Has(`secrets = [{name: a}]`)
}

func TestLimitRange(t *testing.T) {
	const l = "spec.limits[0]"
	limits := kindtest.Of(t, LimitRange, `spec: {limits: [{type: Container, min: {cpu: 1, memory: 1Gi}, max: {cpu: 4}}]}`)
	limits.Has(l + `.default = {cpu: "4"}; ` + l + `.defaultRequest = {cpu: "4", memory: 1Gi}`)
	limits.Create(l+`.default.cpu = 5`, l+".default[cpu]: Invalid", l+".defaultRequest[cpu]: Invalid")
	limits.Create(l+`.maxLimitRequestRatio.cpu = 4`).Create(l+`.maxLimitRequestRatio.cpu = 5`, l+".maxLimitRequestRatio[cpu]: Invalid")
	limits.Create(l+` = {type: Pod, default: {cpu: 1}}`, l+".default: Forbidden")
	limits.Create(l+`.type = PersistentVolumeClaim`, l+".limits: Required")
	limits.Create(`spec.limits[1].type = Container; spec.limits[2].type = Node`, "spec.limits[1].type: Duplicate", "spec.limits[2].type: Invalid")
}

func TestResourceQuota(t *testing.T) {
	const match = "spec.scopeSelector.matchExpressions"
	quota := kindtest.Of(t, ResourceQuota, `spec: {hard: {pods: 2, limits.cpu: 1, count/jobs.batch: 1}}`)
	quota.Create(`spec.hard = {pods: 1.5, storage: 1}`, "spec.hard[pods]: Invalid", "spec.hard[storage]: Invalid")
	quota.Create(`spec.scopes = [Terminating]`).Update(`spec.scopes = null`, "spec.scopes: Invalid")
	quota.Create(`spec.scopes = [BestEffort]`, "spec.scopes: Invalid")
	quota.Create(`spec.scopes = [Terminating, NotTerminating]`, "spec.scopes: Invalid")
	quota.Create(match+` = [{scopeName: PriorityClass, operator: In}, {scopeName: Terminating, operator: DoesNotExist}]`, match+".values: Required", match+".operator: Invalid")
	quota.Create(`spec.hard[requests.cpu] = 2`).Warns("requests.cpu (2) should be less than limits.cpu (1)")
	quota.Status(`status = {hard: {pods: 2, limits.cpu: 1}, used: {pods: 1}}`).Row("pods: 1/2 | limits.cpu: 0/1")
}
