package flowcontrol_test

import (
	"testing"

	"github.com/yawl-dev/yawl/internal/api/kind/kindtest"
	"github.com/yawl-dev/yawl/internal/api/kinds/flowcontrol"
)

func TestFlowSchema(t *testing.T) {
	o := kindtest.Of(t, flowcontrol.FlowSchema, `
spec:
  priorityLevelConfiguration: {name: catch-all}
  matchingPrecedence: 500
  distinguisherMethod: {type: ByUser}
  rules:
  - subjects:
    - {kind: User, user: {name: ann}}
    - {kind: Group, group: {name: staff}}
    - {kind: ServiceAccount, serviceAccount: {namespace: default, name: robot}}
    resourceRules: [{verbs: [get], apiGroups: [apps], resources: [deployments], clusterScope: false, namespaces: [default]}]
    nonResourceRules: [{verbs: [get], nonResourceURLs: [/healthz/*]}]
`)
	const status = `status =
  conditions: [{type: Dangling, status: "False"}]`
	o.Create(`spec.matchingPrecedence = null`).Has(`spec.matchingPrecedence = 1000`)

	o.Create(`spec = null`, "spec.priorityLevelConfiguration.name: Required")
	o.Create(`spec.priorityLevelConfiguration.name = Bad Value!`, "spec.priorityLevelConfiguration.name: Invalid")
	o.Create(`spec.matchingPrecedence = -1`, "spec.matchingPrecedence: Invalid")
	o.Create(`spec.distinguisherMethod.type = ""`, "spec.distinguisherMethod.type: NotSupported")
	o.Create(`spec.rules[0] = {}`, "spec.rules[0].subjects: Required", "spec.rules[0]: Required")
	o.Create(`spec.rules[0].subjects = null`, "spec.rules[0].subjects: Required")
	o.Create(`spec.rules[0].subjects[0].kind = ""`, "spec.rules[0].subjects[0].kind: NotSupported")
	o.Create(`spec.rules[0].subjects[0].user = null`, "spec.rules[0].subjects[0].user: Required")
	o.Create(`spec.rules[0].subjects[0].user = {}`, "spec.rules[0].subjects[0].user.name: Required")
	o.Create(`spec.rules[0].subjects[1].group = null`, "spec.rules[0].subjects[1].group: Required")
	o.Create(`spec.rules[0].subjects[1].group = {}`, "spec.rules[0].subjects[1].group.name: Required")
	o.Create(`spec.rules[0].subjects[2].serviceAccount = null`, "spec.rules[0].subjects[2].serviceAccount: Required")
	o.Create(`spec.rules[0].subjects[2].serviceAccount.namespace = null`, "spec.rules[0].subjects[2].serviceAccount.namespace: Required")
	o.Create(`spec.rules[0].subjects[2].serviceAccount.namespace = Bad Value!`, "spec.rules[0].subjects[2].serviceAccount.namespace: Invalid")
	o.Create(`spec.rules[0].subjects[2].serviceAccount.name = null`, "spec.rules[0].subjects[2].serviceAccount.name: Required")
	o.Create(`spec.rules[0].subjects[2].serviceAccount.name = Bad Value!`, "spec.rules[0].subjects[2].serviceAccount.name: Invalid")
	o.Create(`spec.rules[0].resourceRules[0].verbs = null`, "spec.rules[0].resourceRules[0].verbs: Required")
	o.Create(`spec.rules[0].resourceRules[0].verbs[1] = '*'`, "spec.rules[0].resourceRules[0].verbs: Invalid")
	o.Create(`spec.rules[0].resourceRules[0].verbs[0] = ""`, "spec.rules[0].resourceRules[0].verbs: NotSupported")
	o.Create(`spec.rules[0].resourceRules[0].apiGroups = null`, "spec.rules[0].resourceRules[0].apiGroups: Required")
	o.Create(`spec.rules[0].resourceRules[0].apiGroups[1] = '*'`, "spec.rules[0].resourceRules[0].apiGroups: Invalid")
	o.Create(`spec.rules[0].resourceRules[0].resources = null`, "spec.rules[0].resourceRules[0].resources: Required")
	o.Create(`spec.rules[0].resourceRules[0].resources[1] = '*'`, "spec.rules[0].resourceRules[0].resources: Invalid")
	o.Create(`spec.rules[0].resourceRules[0].namespaces = null`, "spec.rules[0].resourceRules[0].namespaces: Required")
	o.Create(`spec.rules[0].resourceRules[0].namespaces[1] = '*'`, "spec.rules[0].resourceRules[0].namespaces: Invalid")
	o.Create(`spec.rules[0].nonResourceRules[0].verbs = null`, "spec.rules[0].nonResourceRules[0].verbs: Required")
	o.Create(`spec.rules[0].nonResourceRules[0].verbs[1] = '*'`, "spec.rules[0].nonResourceRules[0].verbs: Invalid")
	o.Create(`spec.rules[0].nonResourceRules[0].verbs[0] = ""`, "spec.rules[0].nonResourceRules[0].verbs: NotSupported")
	o.Create(`spec.rules[0].nonResourceRules[0].nonResourceURLs = null`, "spec.rules[0].nonResourceRules[0].nonResourceURLs: Required")
	o.Create(`spec.rules[0].nonResourceRules[0].nonResourceURLs[1] = '*'`, "spec.rules[0].nonResourceRules[0].nonResourceURLs: Invalid")
	o.Create(`metadata.name = A_b`, "metadata.name: Invalid")
	o.Create(`metadata.name = exempt`, "spec: Invalid")

	o.Status(status)
	o.Status(status+`; status.conditions[1] = {type: Dangling, status: 'False'}`, "status.conditions[1].type: Duplicate")
	o.Status(status+`; status.conditions[0] = {}`, "status.conditions[0].type: Required")

}

func TestPriorityLevelConfiguration(t *testing.T) {
	o := kindtest.Of(t, flowcontrol.PriorityLevelConfiguration, `
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: 10
    lendablePercent: 10
    borrowingLimitPercent: 10
    limitResponse: {type: Queue, queuing: {queues: 16, handSize: 4, queueLengthLimit: 10}}
`)
	const status = `status =
  conditions: [{type: Shared, status: "False"}]`
	o.Row("Limited | 10 | 16 | 4 | 10")
	o.Create(`spec.limited.nominalConcurrencyShares = null`).Has(`spec.limited.nominalConcurrencyShares = 30`)
	o.Create(`spec.limited.lendablePercent = null`).Has(`spec.limited.lendablePercent = 0`)
	o.Create(`spec.limited.limitResponse.queuing.queues = null`).Has(`spec.limited.limitResponse.queuing.queues = 64`)
	o.Create(`spec.limited.limitResponse.queuing.handSize = null`).Has(`spec.limited.limitResponse.queuing.handSize = 8`)
	o.Create(`spec.limited.limitResponse.queuing.queueLengthLimit = null`).Has(`spec.limited.limitResponse.queuing.queueLengthLimit = 50`)

	o.Create(`spec.type = ""`, "spec.type: NotSupported")
	o.Create(`spec.limited = null`, "spec.limited: Required")
	o.Create(`spec.limited.nominalConcurrencyShares = -1`, "spec.limited.nominalConcurrencyShares: Invalid")
	o.Create(`spec.limited.lendablePercent = -1`, "spec.limited.lendablePercent: Invalid")
	o.Create(`spec.limited.borrowingLimitPercent = -1`, "spec.limited.borrowingLimitPercent: Invalid")
	o.Create(`spec.limited.limitResponse.type = ""`, "spec.limited.limitResponse.type: NotSupported")
	o.Create(`spec.limited.limitResponse.queuing = null`, "spec.limited.limitResponse.queuing: Required")
	o.Create(`spec.limited.limitResponse.queuing.queues = -1`, "spec.limited.limitResponse.queuing.handSize: Invalid", "spec.limited.limitResponse.queuing.queues: Invalid")
	o.Create(`spec.limited.limitResponse.queuing.queues = 70000`, "spec.limited.limitResponse.queuing.handSize: Invalid")
	o.Create(`spec.limited.limitResponse.queuing.queueLengthLimit = -1`, "spec.limited.limitResponse.queuing.queueLengthLimit: Invalid")
	o.Create(`metadata.name = A_b`, "metadata.name: Invalid")
	o.Create(`metadata.name = exempt`, "spec.type: Invalid", "spec: Invalid")

	written := o.Status(status)
	written.Row("Limited | 10 | 16 | 4 | 10")
	o.Status(status+`; status.conditions[1] = {type: Shared, status: 'False'}`, "status.conditions[1].type: Duplicate")
	o.Status(status+`; status.conditions[0] = {}`, "status.conditions[0].type: Required")

	exempt := o.Create(`metadata.name = exempt; spec = {type: Exempt, exempt: {}}`).Has(`spec.exempt.lendablePercent = 0`)
	exempt.Update(`spec.exempt.nominalConcurrencyShares = 5`).Row("Exempt | <none> | <none> | <none> | <none>")
	o.Create(`spec.limited.limitResponse.queuing = {queues: 512, handSize: 100}`, "spec.limited.limitResponse.queuing.handSize: Invalid")

}
