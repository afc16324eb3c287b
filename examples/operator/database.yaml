apiVersion: tinydb.yawl.dev/v1
kind: Database
metadata:
  name: shop
spec:
  replicas: 1
  storage:
    size: 10Mi
