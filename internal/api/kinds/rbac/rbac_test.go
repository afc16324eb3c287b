package rbac_test

import (
	"testing"

	"github.com/yawl-dev/yawl/internal/api/kind/kindtest"
	"github.com/yawl-dev/yawl/internal/api/kinds/rbac"
)

func TestRole(t *testing.T) {
	o := kindtest.Of(t, rbac.Role, `
rules:
- {verbs: [get], apiGroups: [""], resources: [pods], resourceNames: [web]}
`)

	o.Create(`rules[0].verbs = null`, "rules[0].verbs: Required")
	o.Create(`rules[0].apiGroups = null`, "rules[0].apiGroups: Required")
	o.Create(`rules[0].resources = null`, "rules[0].resources: Required")

}

func TestClusterRole(t *testing.T) {
	o := kindtest.Of(t, rbac.ClusterRole, `
rules:
- {verbs: [get], apiGroups: [""], resources: [pods]}
- {verbs: [get], nonResourceURLs: [/healthz]}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}
`)

	o.Create(`rules[0].verbs = null`, "rules[0].verbs: Required")
	o.Create(`rules[0].apiGroups = null`, "rules[0].apiGroups: Required")
	o.Create(`rules[0].resources = null`, "rules[0].resources: Required")
	o.Create(`aggregationRule = {}`, "aggregationRule.clusterRoleSelectors: Required")
	o.Create(`aggregationRule.clusterRoleSelectors[0].matchLabels.a = Bad Value!`,
		"aggregationRule.clusterRoleSelectors[0].matchLabels: Invalid",
		"aggregationRule.clusterRoleSelectors[0]: Invalid")

}

func TestRoleBinding(t *testing.T) {
	o := kindtest.Of(t, rbac.RoleBinding, `
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
subjects:
- {kind: User, name: ann, apiGroup: rbac.authorization.k8s.io}
- {kind: Group, name: staff}
- {kind: ServiceAccount, name: robot, namespace: default, apiGroup: ""}
`)
	o.Row("Role/reader | ann | staff | default/robot")
	o.Create(`roleRef.apiGroup = null`).Has(`roleRef.apiGroup = rbac.authorization.k8s.io`)
	o.Create(`subjects[0].apiGroup = null`).Has(`subjects[0].apiGroup = rbac.authorization.k8s.io`)

	o.Create(`roleRef.apiGroup = Bad Value!`, "roleRef.apiGroup: NotSupported")
	o.Create(`roleRef.kind = ""`, "roleRef.kind: NotSupported")
	o.Create(`roleRef.name = null`, "roleRef.name: Required")
	o.Create(`roleRef.name = ../x`, "roleRef.name: Invalid")
	o.Create(`subjects[0].kind = ""`, "subjects[0].kind: NotSupported")
	o.Create(`subjects[0].name = null`, "subjects[0].name: Required")
	o.Create(`subjects[0].apiGroup = Bad Value!`, "subjects[0].apiGroup: NotSupported")
	o.Create(`subjects[2].name = Bad Value!`, "subjects[2].name: Invalid")

	o.Update(`roleRef.name = Bad Value!`, "roleRef: Invalid")

}

func TestClusterRoleBinding(t *testing.T) {
	o := kindtest.Of(t, rbac.ClusterRoleBinding, `
roleRef: {kind: ClusterRole, name: view}
subjects:
- {kind: ServiceAccount, name: robot, namespace: default}
`)
	o.Row("ClusterRole/view |  |  | default/robot")

	o.Create(`roleRef.kind = ""`, "roleRef.kind: NotSupported")
	o.Create(`roleRef.name = null`, "roleRef.name: Required")
	o.Create(`roleRef.name = ../x`, "roleRef.name: Invalid")
	o.Create(`subjects[0].kind = ""`, "subjects[0].kind: NotSupported")
	o.Create(`subjects[0].name = null`, "subjects[0].name: Required")
	o.Create(`subjects[0].name = Bad Value!`, "subjects[0].name: Invalid")
	o.Create(`subjects[0].namespace = null`, "subjects[0].namespace: Required")

	o.Update(`roleRef.name = Bad Value!`, "roleRef: Invalid")

}
