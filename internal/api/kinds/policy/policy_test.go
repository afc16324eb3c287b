package policy_test

import (
	"testing"

	"github.com/yawl-dev/yawl/internal/api/kind/kindtest"
	"github.com/yawl-dev/yawl/internal/api/kinds/policy"
)

func TestPodDisruptionBudget(t *testing.T) {
	o := kindtest.Of(t, policy.PodDisruptionBudget, `
spec:
  minAvailable: 1
  selector: {matchLabels: {a: b}, matchExpressions: [{key: c, operator: In, values: [d]}]}
  unhealthyPodEvictionPolicy: AlwaysAllow
`)
	const status = `status =
  observedGeneration: 1
  disruptionsAllowed: 1
  currentHealthy: 2
  desiredHealthy: 1
  expectedPods: 2
  conditions: [{type: DisruptionAllowed, status: "True", reason: SufficientPods, lastTransitionTime: "2026-01-01T00:00:00Z"}]`
	o.Row("1 | N/A | 0")

	o.Create(`spec.minAvailable = -1`, "spec.minAvailable: Invalid")
	o.Create(`spec.selector.matchLabels.a = Bad Value!`, "spec.selector.matchLabels: Invalid")
	o.Create(`spec.selector.matchExpressions[0].key = ""`, "spec.selector.matchExpressions[0].key: Invalid")
	o.Create(`spec.selector.matchExpressions[0].operator = ""`, "spec.selector.matchExpressions[0].operator: Invalid")
	o.Create(`spec.selector.matchExpressions[0].values = null`, "spec.selector.matchExpressions[0].values: Required")
	o.Create(`spec.selector.matchExpressions[0].values[1] = '*'`, "spec.selector.matchExpressions[0].values[1]: Invalid")
	o.Create(`spec.unhealthyPodEvictionPolicy = ""`, "spec.unhealthyPodEvictionPolicy: NotSupported")

	o.Status(status)
	o.Status(status+`; status.disruptionsAllowed = -1`, "status.disruptionsAllowed: Invalid")
	o.Status(status+`; status.currentHealthy = -1`, "status.currentHealthy: Invalid")
	o.Status(status+`; status.desiredHealthy = -1`, "status.desiredHealthy: Invalid")
	o.Status(status+`; status.expectedPods = -1`, "status.expectedPods: Invalid")
	o.Status(status+`; status.conditions[0].type = Bad Value!`, "status.conditions[0].type: Invalid")
	o.Status(status+`; status.conditions[0].status = Bad Value!`, "status.conditions[0].status: NotSupported")
	o.Status(status+`; status.conditions[0].reason = null`, "status.conditions[0].reason: Required")
	o.Status(status+`; status.conditions[0].reason = Bad Value!`, "status.conditions[0].reason: Invalid")
	o.Status(status+`; status.conditions[0].lastTransitionTime = null`, "status.conditions[0].lastTransitionTime: Required")

	o.Create(`spec.maxUnavailable = 1`, "spec: Invalid")

}

func TestPodDisruptionBudgetPercent(t *testing.T) {
	o := kindtest.Of(t, policy.PodDisruptionBudget, `
spec: {maxUnavailable: 50%}
`)
	o.Row("N/A | 50% | 0")

	o.Create(`spec.maxUnavailable = ""`, "spec.maxUnavailable: Invalid")

}
