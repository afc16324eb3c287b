apiVersion: v1
kind: Namespace
metadata:
  name: tinydb-system
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: tinydb-operator, namespace: tinydb-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: tinydb-operator}
rules:
- {apiGroups: [tinydb.yawl.dev], resources: [databases], verbs: [get, list, watch]}
- {apiGroups: [tinydb.yawl.dev], resources: [databases/status], verbs: [patch]}
- {apiGroups: [apps], resources: [statefulsets], verbs: [get, list, watch, create, patch]}
- {apiGroups: [''], resources: [services, configmaps], verbs: [get, list, watch, create, patch]}
- {apiGroups: [''], resources: [secrets], verbs: [get, list, watch, create]}
- {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list]}
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations]
  resourceNames: [tinydb-operator]
  verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: tinydb-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tinydb-operator}
subjects: [{kind: ServiceAccount, name: tinydb-operator, namespace: tinydb-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: leader-election, namespace: tinydb-system}
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
- {apiGroups: [''], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: leader-election, namespace: tinydb-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: leader-election}
subjects: [{kind: ServiceAccount, name: tinydb-operator, namespace: tinydb-system}]
