package node_test

import (
	"testing"

	"github.com/yawl-dev/yawl/internal/api/kind/kindtest"
	"github.com/yawl-dev/yawl/internal/api/kinds/node"
)

func TestRuntimeClass(t *testing.T) {
	o := kindtest.Of(t, node.RuntimeClass, `
handler: crun
overhead: {podFixed: {cpu: 100m, memory: 10Mi}}
scheduling:
  nodeSelector: {a: b}
  tolerations: [{key: a, operator: Equal, value: b, effect: NoExecute, tolerationSeconds: 1}]
`)
	o.Row("crun")

	o.Create(`handler = ""`, "handler: Invalid")
	o.Create(`overhead.podFixed.cpu = '-1'`, "overhead.limits[cpu]: Invalid")
	o.Create(`scheduling.nodeSelector.a = Bad Value!`, "scheduling.nodeSelector: Invalid")
	o.Create(`scheduling.tolerations[1] = {key: a, operator: Equal, value: b, effect: NoExecute, tolerationSeconds: 1}`, "scheduling.tolerations[1]: Duplicate")
	o.Create(`scheduling.tolerations[0].key = ""`, "scheduling.tolerations.tolerations[0].operator: Invalid")
	o.Create(`scheduling.tolerations[0].key = Bad Value!`, "scheduling.tolerations.tolerations[0].key: Invalid")
	o.Create(`scheduling.tolerations[0].operator = Bad Value!`, "scheduling.tolerations.tolerations[0].operator: NotSupported")
	o.Create(`scheduling.tolerations[0].effect = ""`, "scheduling.tolerations.tolerations[0].effect: Invalid")
	o.Create(`scheduling.tolerations[0].effect = Bad Value!`,
		"scheduling.tolerations.tolerations[0].effect: Invalid",
		"scheduling.tolerations.tolerations[0].effect: NotSupported")
	o.Create(`metadata.name = A_b`, "metadata.name: Invalid")

	o.Update(`handler = other`, "handler: Invalid")

	o.Warns()
	o.Create(`handler = gvisor`).Warns("only crun and runc")
	o.Create(`overhead.podFixed = {hugepages-2Mi: 2Mi}`, "overhead: Forbidden")
	o.Update(`scheduling.nodeSelector.a = Bad Value!`, "scheduling.nodeSelector: Invalid")

}
