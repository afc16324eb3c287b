apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databases.tinydb.yawl.dev
spec:
  group: tinydb.yawl.dev
  scope: Namespaced
  names: {kind: Database, plural: databases, shortNames: [db]}
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
      scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas, labelSelectorPath: .status.selector}
    additionalPrinterColumns:
    - {name: Status, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
    - {name: Replicas, type: integer, jsonPath: .status.replicas}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        description: One primary server, which takes writes, and replicas that follow it.
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            required: [storage]
            properties:
              replicas:
                description: The number of servers besides the primary.
                type: integer
                format: int32
                minimum: 0
                default: 0
              maxValueBytes:
                description: The size of the largest value that the primary accepts.
                type: integer
                format: int64
                minimum: 1
                default: 65536
              storage:
                description: The volume that each server gets. It cannot be changed.
                type: object
                required: [size]
                properties:
                  size:
                    x-kubernetes-int-or-string: true
                    pattern: '^[0-9]+(\.[0-9]+)?([KMGT]i|[mkMGT])?$'
                  className:
                    description: A StorageClass. Leave it out for the cluster's default.
                    type: string
          status:
            type: object
            properties:
              replicas:
                description: The number of replicas that are ready.
                type: integer
                format: int32
                default: 0
              selector:
                description: Finds the pods of the replicas.
                type: string
              conditions:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [type]
                items:
                  type: object
                  required: [type, status]
                  properties:
                    type: {type: string}
                    status: {type: string}
                    reason: {type: string}
                    message: {type: string}
                    observedGeneration: {type: integer, format: int64}
                    lastTransitionTime: {type: string, format: date-time}
