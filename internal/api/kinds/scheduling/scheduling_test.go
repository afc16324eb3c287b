package scheduling_test

import (
	"testing"

	"github.com/yawl-dev/yawl/internal/api/kind/kindtest"
	"github.com/yawl-dev/yawl/internal/api/kinds/scheduling"
)

func TestPriorityClass(t *testing.T) {
	o := kindtest.Of(t, scheduling.PriorityClass, `
value: 1000
globalDefault: false
preemptionPolicy: Never
`)
	o.Row("1000 | false | Never")
	o.Create(`preemptionPolicy = null`).Has(`preemptionPolicy = PreemptLowerPriority`)

	o.Create(`preemptionPolicy = ""`, "preemptionPolicy: Required")
	o.Create(`preemptionPolicy = Bad Value!`, "preemptionPolicy: NotSupported")
	o.Create(`metadata.name = A_b`, "metadata.name: Invalid")
	o.Create(`metadata.name = system-x`, "metadata.name: Forbidden")

	o.Update(`value = -1`, "value: Forbidden")
	o.Update(`preemptionPolicy = null`, "preemptionPolicy: Invalid")

	o.Create(`value = 1000000001`, "value: Forbidden")
	o.Create(`metadata.name = system-node-critical; value = 2000001000`)

}
