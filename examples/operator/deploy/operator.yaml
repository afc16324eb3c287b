apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: tinydb-operator}
webhooks:
- name: databases.tinydb.yawl.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  rules: [{apiGroups: [tinydb.yawl.dev], apiVersions: [v1], resources: [databases], operations: [CREATE, UPDATE]}]
  # The operator adds caBundle when it starts.
  clientConfig:
    service: {name: tinydb-operator, namespace: tinydb-system, path: /validate-tinydb-yawl-dev-v1-database}
---
apiVersion: v1
kind: Service
metadata: {name: tinydb-operator, namespace: tinydb-system}
spec:
  selector: {app.kubernetes.io/name: tinydb-operator}
  ports: [{port: 443, targetPort: webhook}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: tinydb-operator, namespace: tinydb-system}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: tinydb-operator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tinydb-operator}
    spec:
      serviceAccountName: tinydb-operator
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: operator
        image: example.com/tinydb-operator:1
        args: [-image=example.com/tinydb:1, -namespace=$(NAMESPACE)]
        env:
        - name: NAMESPACE
          valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
        ports: [{name: webhook, containerPort: 9443}]
        readinessProbe:
          httpGet: {path: /readyz, port: 8081}
          periodSeconds: 2
        resources:
          requests: {cpu: 10m, memory: 32Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
