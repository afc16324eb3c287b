apiVersion: v1
kind: Namespace
metadata: {name: harbour}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: harbour}
data: {greeting: "Ahoy, wörld\n"}
binaryData: {bytes: AAH+/w==}
---
apiVersion: v1
kind: Secret
metadata: {name: vault, namespace: harbour}
data: {password: c3dvcmRmaXNo}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: harbour}
spec:
  type: NodePort
  clusterIP: 10.100.0.80
  selector: {app: web}
  ports: [{port: 80, targetPort: 8080, nodePort: 30080}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: harbour}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: web
        image: example.com/web:1
        envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: vault}}]
        resources: {requests: {cpu: 100m}}
---
apiVersion: example.com/v1
kind: Boat
metadata: {name: spray, namespace: harbour}
spec: {masts: 2}
