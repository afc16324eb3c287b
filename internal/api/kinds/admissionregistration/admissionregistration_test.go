package admissionregistration_test

import (
	"testing"

	"github.com/yawl-dev/yawl/internal/api/kind/kindtest"
	"github.com/yawl-dev/yawl/internal/api/kinds/admissionregistration"
)

func TestValidatingWebhookConfiguration(t *testing.T) {
	o := kindtest.Of(t, admissionregistration.ValidatingWebhookConfiguration, `
webhooks:
- name: check.example.com
  clientConfig: {service: {namespace: default, name: hook, path: /check, port: 8443}}
  rules: [{operations: [CREATE], apiGroups: [example.com], apiVersions: [v1], resources: [widgets, widgets/status], scope: Cluster}]
  failurePolicy: Ignore
  matchPolicy: Exact
  namespaceSelector: {matchLabels: {a: b}}
  objectSelector: {matchLabels: {a: b}}
  sideEffects: None
  timeoutSeconds: 5
  admissionReviewVersions: [v1]
  matchConditions: [{name: named, expression: has(object.metadata.name)}]
`)
	o.Row("1")
	o.Create(`webhooks[0].clientConfig.service.port = null`).Has(`webhooks[0].clientConfig.service.port = 443`)
	o.Create(`webhooks[0].rules[0].scope = null`).Has(`webhooks[0].rules[0].scope = '*'`)
	o.Create(`webhooks[0].failurePolicy = null`).Has(`webhooks[0].failurePolicy = Fail`)
	o.Create(`webhooks[0].matchPolicy = null`).Has(`webhooks[0].matchPolicy = Equivalent`)
	o.Create(`webhooks[0].timeoutSeconds = null`).Has(`webhooks[0].timeoutSeconds = 10`)

	o.Create(`webhooks[0].name = null`, "webhooks[0].name: Required")
	o.Create(`webhooks[0].name = Bad Value!`, "webhooks[0].name: Invalid")
	o.Create(`webhooks[0].clientConfig = null`, "webhooks[0].clientConfig: Required")
	o.Create(`webhooks[0].clientConfig.service.path = Bad Value!`, "webhooks[0].clientConfig.service.path: Invalid")
	o.Create(`webhooks[0].clientConfig.service.port = -1`, "webhooks[0].clientConfig.service.port: Invalid")
	o.Create(`webhooks[0].rules[0].operations = null`, "webhooks[0].rules[0].operations: Required")
	o.Create(`webhooks[0].rules[0].operations[1] = '*'`, "webhooks[0].rules[0].operations: Invalid")
	o.Create(`webhooks[0].rules[0].operations[0] = ""`, "webhooks[0].rules[0].operations[0]: NotSupported")
	o.Create(`webhooks[0].rules[0].apiGroups = null`, "webhooks[0].rules[0].apiGroups: Required")
	o.Create(`webhooks[0].rules[0].apiGroups[1] = '*'`, "webhooks[0].rules[0].apiGroups: Invalid")
	o.Create(`webhooks[0].rules[0].apiVersions = null`, "webhooks[0].rules[0].apiVersions: Required")
	o.Create(`webhooks[0].rules[0].apiVersions[1] = '*'`, "webhooks[0].rules[0].apiVersions: Invalid")
	o.Create(`webhooks[0].rules[0].resources = null`, "webhooks[0].rules[0].resources: Required")
	o.Create(`webhooks[0].rules[0].scope = ""`, "webhooks[0].rules[0].scope: NotSupported")
	o.Create(`webhooks[0].failurePolicy = ""`, "webhooks[0].failurePolicy: NotSupported")
	o.Create(`webhooks[0].matchPolicy = ""`, "webhooks[0].matchPolicy: NotSupported")
	o.Create(`webhooks[0].namespaceSelector.matchLabels.a = Bad Value!`, "webhooks[0].namespaceSelector.matchLabels: Invalid")
	o.Create(`webhooks[0].objectSelector.matchLabels.a = Bad Value!`, "webhooks[0].objectSelector.matchLabels: Invalid")
	o.Create(`webhooks[0].sideEffects = null`, "webhooks[0].sideEffects: Required")
	o.Create(`webhooks[0].sideEffects = ""`, "webhooks[0].sideEffects: NotSupported")
	o.Create(`webhooks[0].timeoutSeconds = -1`, "webhooks[0].timeoutSeconds: Invalid")
	o.Create(`webhooks[0].admissionReviewVersions = null`, "webhooks[0].admissionReviewVersions: Required")
	o.Create(`webhooks[0].admissionReviewVersions[1] = v1`, "webhooks[0].admissionReviewVersions[1]: Invalid")
	o.Create(`webhooks[0].matchConditions[1] = {name: named, expression: has(object.metadata.name)}`, "webhooks[0].matchConditions[1].name: Duplicate")
	o.Create(`webhooks[0].matchConditions[0].name = null`, "webhooks[0].matchConditions[0].name: Required")
	o.Create(`webhooks[0].matchConditions[0].name = Bad Value!`, "webhooks[0].matchConditions[0].name: Invalid")
	o.Create(`webhooks[0].matchConditions[0].expression = null`, "webhooks[0].matchConditions[0].expression: Required")
	o.Create(`webhooks[0].matchConditions[0].expression = Bad Value!`, "webhooks[0].matchConditions[0].expression: Invalid")
	o.Create(`metadata.name = A_b`, "metadata.name: Invalid")

	o.Create(`webhooks[0].clientConfig.service.name = null`, "webhooks[0].clientConfig.service.name: Required")
	o.Create(`webhooks[0].clientConfig.url = https://example.com`, "webhooks[0].clientConfig: Required")
	o.Create(`webhooks[0].rules[0].resources = [pods/*, pods/log]`, "webhooks[0].rules[0].resources[1]: Invalid")
	o.Update(`metadata.labels.a = b`).Has(`metadata.generation = 1`)
	o.Update(`webhooks[0].timeoutSeconds = 6`).Has(`metadata.generation = 2`)

}

func TestMutatingWebhookConfiguration(t *testing.T) {
	o := kindtest.Of(t, admissionregistration.MutatingWebhookConfiguration, `
webhooks:
- name: change.example.com
  clientConfig: {url: "https://example.com/change"}
  rules: [{operations: ["*"], apiGroups: [example.com], apiVersions: ["*"], resources: ["*"]}]
  sideEffects: NoneOnDryRun
  admissionReviewVersions: [v1, v2]
  reinvocationPolicy: IfNeeded
`)
	o.Row("1")
	o.Create(`webhooks[0].reinvocationPolicy = null`).Has(`webhooks[0].reinvocationPolicy = Never`)

	o.Create(`webhooks[0].name = null`, "webhooks[0].name: Required")
	o.Create(`webhooks[0].name = Bad Value!`, "webhooks[0].name: Invalid")
	o.Create(`webhooks[0].clientConfig = null`, "webhooks[0].clientConfig: Required")
	o.Create(`webhooks[0].clientConfig.url = ""`, "webhooks[0].clientConfig.url: Invalid")
	o.Create(`webhooks[0].rules[0].operations = null`, "webhooks[0].rules[0].operations: Required")
	o.Create(`webhooks[0].rules[0].operations[1] = '*'`, "webhooks[0].rules[0].operations: Invalid")
	o.Create(`webhooks[0].rules[0].operations[0] = ""`, "webhooks[0].rules[0].operations[0]: NotSupported")
	o.Create(`webhooks[0].rules[0].apiGroups = null`, "webhooks[0].rules[0].apiGroups: Required")
	o.Create(`webhooks[0].rules[0].apiGroups[1] = '*'`, "webhooks[0].rules[0].apiGroups: Invalid")
	o.Create(`webhooks[0].rules[0].apiVersions = null`, "webhooks[0].rules[0].apiVersions: Required")
	o.Create(`webhooks[0].rules[0].apiVersions[1] = '*'`, "webhooks[0].rules[0].apiVersions: Invalid")
	o.Create(`webhooks[0].rules[0].resources = null`, "webhooks[0].rules[0].resources: Required")
	o.Create(`webhooks[0].sideEffects = null`, "webhooks[0].sideEffects: Required")
	o.Create(`webhooks[0].sideEffects = ""`, "webhooks[0].sideEffects: NotSupported")
	o.Create(`webhooks[0].admissionReviewVersions = null`, "webhooks[0].admissionReviewVersions: Required")
	o.Create(`webhooks[0].admissionReviewVersions[2] = v1`, "webhooks[0].admissionReviewVersions[2]: Invalid")
	o.Create(`webhooks[0].reinvocationPolicy = ""`, "webhooks[0].reinvocationPolicy: NotSupported")
	o.Create(`metadata.name = A_b`, "metadata.name: Invalid")

}

func TestValidatingAdmissionPolicy(t *testing.T) {
	o := kindtest.Of(t, admissionregistration.ValidatingAdmissionPolicy, `
spec:
  paramKind: {apiVersion: v1, kind: ConfigMap}
  matchConstraints:
    matchPolicy: Exact
    namespaceSelector: {matchLabels: {a: b}}
    objectSelector: {matchLabels: {a: b}}
    resourceRules: [{operations: [CREATE], apiGroups: [example.com], apiVersions: [v1], resources: [widgets], resourceNames: [a]}]
    excludeResourceRules: [{operations: [UPDATE], apiGroups: [example.com], apiVersions: [v1], resources: [widgets]}]
  failurePolicy: Ignore
  matchConditions: [{name: set, expression: has(params.data)}]
  variables: [{name: size, expression: object.spec.size}]
  validations: [{expression: variables.size < 5, message: too big, reason: Forbidden, messageExpression: "'too big'"}]
  auditAnnotations: [{key: size, valueExpression: string(variables.size)}]
`)
	const status = `status =
  observedGeneration: 1
  typeChecking: {expressionWarnings: [{fieldRef: "spec.validations[0].expression", warning: unknown}]}
  conditions: [{type: Ready, status: "True", reason: Fine, lastTransitionTime: "2026-01-01T00:00:00Z"}]`
	o.Row("1 | v1/ConfigMap")
	o.Create(`spec.matchConstraints.matchPolicy = null`).Has(`spec.matchConstraints.matchPolicy = Equivalent`)
	o.Create(`spec.failurePolicy = null`).Has(`spec.failurePolicy = Fail`)

	o.Create(`spec = null`, "spec.auditAnnotations: Required", "spec.matchConstraints: Required", "spec.validations: Required")
	o.Create(`spec.paramKind.apiVersion = null`, "spec.paramKind.apiVersion: Required")
	o.Create(`spec.paramKind.apiVersion = Bad Value!`, "spec.paramKind.apiVersion: Invalid")
	o.Create(`spec.paramKind.kind = null`, "spec.paramKind.kind: Required")
	o.Create(`spec.paramKind.kind = Bad Value!`, "spec.paramKind.kind: Invalid")
	o.Create(`spec.matchConstraints = null`, "spec.matchConstraints: Required")
	o.Create(`spec.matchConstraints = {}`, "spec.matchConstraints.resourceRules: Required")
	o.Create(`spec.matchConstraints.matchPolicy = ""`, "spec.matchConstraints.matchPolicy: NotSupported")
	o.Create(`spec.matchConstraints.namespaceSelector.matchLabels.a = Bad Value!`, "spec.matchConstraints.namespaceSelector.matchLabels: Invalid")
	o.Create(`spec.matchConstraints.objectSelector.matchLabels.a = Bad Value!`, "spec.matchConstraints.objectSelector.matchLabels: Invalid")
	o.Create(`spec.matchConstraints.resourceRules[0].operations = null`, "spec.matchConstraints.resourceRules[0].operations: Required")
	o.Create(`spec.matchConstraints.resourceRules[0].operations[1] = '*'`, "spec.matchConstraints.resourceRules[0].operations: Invalid")
	o.Create(`spec.matchConstraints.resourceRules[0].operations[0] = ""`, "spec.matchConstraints.resourceRules[0].operations[0]: NotSupported")
	o.Create(`spec.matchConstraints.resourceRules[0].apiGroups = null`, "spec.matchConstraints.resourceRules[0].apiGroups: Required")
	o.Create(`spec.matchConstraints.resourceRules[0].apiGroups[1] = '*'`, "spec.matchConstraints.resourceRules[0].apiGroups: Invalid")
	o.Create(`spec.matchConstraints.resourceRules[0].apiVersions = null`, "spec.matchConstraints.resourceRules[0].apiVersions: Required")
	o.Create(`spec.matchConstraints.resourceRules[0].apiVersions[1] = '*'`, "spec.matchConstraints.resourceRules[0].apiVersions: Invalid")
	o.Create(`spec.matchConstraints.resourceRules[0].resources = null`, "spec.matchConstraints.resourceRules[0].resources: Required")
	o.Create(`spec.matchConstraints.resourceRules[0].resourceNames[1] = a`, "spec.matchConstraints.resourceRules[0].resourceNames[1]: Duplicate")
	o.Create(`spec.matchConstraints.resourceRules[0].resourceNames[0] = ../x`, "spec.matchConstraints.resourceRules[0].resourceNames[0]: Invalid")
	o.Create(`spec.matchConstraints.excludeResourceRules[0].operations = null`, "spec.matchConstraints.excludeResourceRules[0].operations: Required")
	o.Create(`spec.matchConstraints.excludeResourceRules[0].operations[1] = '*'`, "spec.matchConstraints.excludeResourceRules[0].operations: Invalid")
	o.Create(`spec.matchConstraints.excludeResourceRules[0].operations[0] = ""`, "spec.matchConstraints.excludeResourceRules[0].operations[0]: NotSupported")
	o.Create(`spec.matchConstraints.excludeResourceRules[0].apiGroups = null`, "spec.matchConstraints.excludeResourceRules[0].apiGroups: Required")
	o.Create(`spec.matchConstraints.excludeResourceRules[0].apiGroups[1] = '*'`, "spec.matchConstraints.excludeResourceRules[0].apiGroups: Invalid")
	o.Create(`spec.matchConstraints.excludeResourceRules[0].apiVersions = null`, "spec.matchConstraints.excludeResourceRules[0].apiVersions: Required")
	o.Create(`spec.matchConstraints.excludeResourceRules[0].apiVersions[1] = '*'`, "spec.matchConstraints.excludeResourceRules[0].apiVersions: Invalid")
	o.Create(`spec.matchConstraints.excludeResourceRules[0].resources = null`, "spec.matchConstraints.excludeResourceRules[0].resources: Required")
	o.Create(`spec.failurePolicy = ""`, "spec.failurePolicy: NotSupported")
	o.Create(`spec.matchConditions[1] = {name: set, expression: has(params.data)}`, "spec.matchConditions[1].name: Duplicate")
	o.Create(`spec.matchConditions[0].name = null`, "spec.matchConditions[0].name: Required")
	o.Create(`spec.matchConditions[0].name = Bad Value!`, "spec.matchConditions[0].name: Invalid")
	o.Create(`spec.matchConditions[0].expression = null`, "spec.matchConditions[0].expression: Required")
	o.Create(`spec.matchConditions[0].expression = Bad Value!`, "spec.matchConditions[0].expression: Invalid")
	o.Create(`spec.variables[0].name = null`,
		"spec.auditAnnotations[0].valueExpression: Invalid",
		"spec.validations[0].expression: Invalid",
		"spec.variables[0].name: Required")
	o.Create(`spec.variables[0].name = Bad Value!`,
		"spec.auditAnnotations[0].valueExpression: Invalid",
		"spec.validations[0].expression: Invalid",
		"spec.variables[0].name: Invalid")
	o.Create(`spec.variables[0].expression = null`,
		"spec.auditAnnotations[0].valueExpression: Invalid",
		"spec.validations[0].expression: Invalid",
		"spec.variables[0].expression: Required")
	o.Create(`spec.variables[0].expression = Bad Value!`, "spec.variables[0].expression: Invalid")
	o.Create(`spec.validations[0] = {}`, "spec.validations[0].expression: Required")
	o.Create(`spec.validations[0].expression = Bad Value!`, "spec.validations[0].expression: Invalid")
	o.Create(`spec.validations[0].reason = ""`, "spec.validations[0].reason: NotSupported")
	o.Create(`spec.validations[0].messageExpression = Bad Value!`, "spec.validations[0].messageExpression: Invalid")
	o.Create(`spec.auditAnnotations[1] = {key: size, valueExpression: string(variables.size)}`, "spec.auditAnnotations[1].key: Duplicate")
	o.Create(`spec.auditAnnotations[0].key = ""`, "spec.auditAnnotations[0].key: Invalid")
	o.Create(`spec.auditAnnotations[0].valueExpression = null`, "spec.auditAnnotations[0].valueExpression: Required")
	o.Create(`spec.auditAnnotations[0].valueExpression = Bad Value!`, "spec.auditAnnotations[0].valueExpression: Invalid")
	o.Create(`metadata.name = A_b`, "metadata.name: Invalid", "spec.auditAnnotations[0].key: Invalid")

	o.Status(status)
	o.Status(status+`; status.typeChecking.expressionWarnings[0].fieldRef = null`, "status.typeChecking.expressionWarnings[0].fieldRef: Required")
	o.Status(status+`; status.typeChecking.expressionWarnings[0].fieldRef = ../x`, "status.typeChecking.expressionWarnings[0].fieldRef: Invalid")
	o.Status(status+`; status.typeChecking.expressionWarnings[0].warning = null`, "status.typeChecking.expressionWarnings[0].warning: Required")
	o.Status(status+`; status.conditions[0].type = Bad Value!`, "status.conditions[0].type: Invalid")
	o.Status(status+`; status.conditions[0].status = Bad Value!`, "status.conditions[0].status: NotSupported")
	o.Status(status+`; status.conditions[0].reason = null`, "status.conditions[0].reason: Required")
	o.Status(status+`; status.conditions[0].reason = Bad Value!`, "status.conditions[0].reason: Invalid")
	o.Status(status+`; status.conditions[0].lastTransitionTime = null`, "status.conditions[0].lastTransitionTime: Required")

	o.Create(`spec.validations[0].expression = variables.missing`, "spec.validations[0].expression: Invalid")
	o.Create(`spec.validations[0].expression = 1 + 1`, "spec.validations[0].expression: Invalid")
	o.Create(`spec.validations[0].messageExpression = "authorizer.path('/').check('get').reason()"`, "spec.validations[0].messageExpression: Invalid")

}

func TestValidatingAdmissionPolicyBinding(t *testing.T) {
	o := kindtest.Of(t, admissionregistration.ValidatingAdmissionPolicyBinding, `
spec:
  policyName: sizes
  paramRef: {name: limits, namespace: default, parameterNotFoundAction: Deny}
  matchResources: {objectSelector: {matchLabels: {a: b}}}
  validationActions: [Deny, Audit]
`)
	o.Row("sizes | default/limits")

	o.Create(`spec.policyName = null`, "spec.policyName: Required")
	o.Create(`spec.policyName = Bad Value!`, "spec.policyName: Invalid")
	o.Create(`spec.paramRef.name = null`, "spec.paramRef: Required")
	o.Create(`spec.paramRef.name = ../x`, "spec.paramRef.name: Invalid")
	o.Create(`spec.paramRef.parameterNotFoundAction = null`, "spec.paramRef.parameterNotFoundAction: Required")
	o.Create(`spec.paramRef.parameterNotFoundAction = Bad Value!`, "spec.paramRef.parameterNotFoundAction: NotSupported")
	o.Create(`spec.matchResources.objectSelector.matchLabels.a = Bad Value!`, "spec.matchResources.objectSelector.matchLabels: Invalid")
	o.Create(`spec.validationActions = null`, "spec.validationActions: Required")
	o.Create(`spec.validationActions[2] = Deny`, "spec.validationActions[2]: Duplicate")
	o.Create(`spec.validationActions[2] = '*'`, "spec.validationActions[2]: NotSupported")
	o.Create(`metadata.name = A_b`, "metadata.name: Invalid")

}

func TestValidatingAdmissionPolicyBindingSelector(t *testing.T) {
	o := kindtest.Of(t, admissionregistration.ValidatingAdmissionPolicyBinding, `
spec:
  policyName: sizes
  paramRef: {selector: {matchLabels: {a: b}}, parameterNotFoundAction: Allow}
  validationActions: [Warn]
`)
	o.Row("sizes | &LabelSelector{MatchLabels:map[string]string{a: b,},MatchExpressions:[]LabelSelectorRequirement{},}")

	o.Create(`spec.paramRef.selector.matchLabels.a = Bad Value!`, "spec.paramRef.selector.matchLabels: Invalid")

}
