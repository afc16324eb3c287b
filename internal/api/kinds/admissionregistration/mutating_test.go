package admissionregistration_test

import (
	"testing"

	"github.com/yawl-dev/yawl/internal/api/kind/kindtest"
	"github.com/yawl-dev/yawl/internal/api/kinds/admissionregistration"
)

func TestMutatingAdmissionPolicy(t *testing.T) {
	o := kindtest.Of(t, admissionregistration.MutatingAdmissionPolicy, `
spec:
  matchConstraints: {resourceRules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]}
  reinvocationPolicy: Never
  variables: [{name: team, expression: "'blue'"}]
  mutations:
  - patchType: ApplyConfiguration
    applyConfiguration: {expression: "Object{metadata: Object.metadata{labels: {'team': variables.team}}}"}
  - patchType: JSONPatch
    jsonPatch: {expression: "[JSONPatch{op: 'remove', path: '/spec/nodeName'}]"}
`)
	o.Row("2 | <unset>").Has(`spec.failurePolicy = Fail; spec.matchConstraints.matchPolicy = Equivalent`)

	o.Create(`spec.reinvocationPolicy = null`, "spec.reinvocationPolicy: Required")
	o.Create(`spec.matchConstraints.resourceRules[0].operations[1] = DELETE`, "spec.matchConstraints.resourceRules[0].operations[1]: NotSupported")
	o.Create(`spec.mutations = null`, "spec.mutations: Required")
	o.Create(`spec.mutations[0].patchType = Merge`, "spec.mutations[0].patchType: NotSupported")
	o.Create(`spec.mutations[0].patchType = JSONPatch`, "spec.mutations[0].jsonPatch: Required", "spec.mutations[0].applyConfiguration: Invalid")
	o.Create(`spec.mutations[1].jsonPatch.expression = "true"`, "spec.mutations[1].jsonPatch.expression: Invalid")
	o.Create(`spec.variables = null`, "spec.mutations[0].applyConfiguration.expression: Invalid")
}

func TestMutatingAdmissionPolicyBinding(t *testing.T) {
	o := kindtest.Of(t, admissionregistration.MutatingAdmissionPolicyBinding, `
spec: {policyName: teams, paramRef: {name: teams, parameterNotFoundAction: Deny}}
`)
	o.Row("teams | */teams")
	o.Create(`spec.policyName = null`, "spec.policyName: Required")
	o.Create(`spec.paramRef.selector = {}`, "spec.paramRef.name: Forbidden", "spec.paramRef.selector: Forbidden")
}
