apiVersion: v1
kind: Pod
metadata: {name: limited}
spec:
  containers:
  - name: app
    image: yawl.test/tools:1
    resources: {requests: {cpu: 100m}, limits: {cpu: 4, memory: 64Mi}}
---
apiVersion: v1
kind: Pod
metadata: {name: greedy}
spec:
  restartPolicy: Never
  containers:
  - name: app
    image: yawl.test/tools:1
    command: [testtool, alloc, "200"]
    resources: {limits: {memory: 32Mi}}
