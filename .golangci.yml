version: "2"
run:
  timeout: 40m
linters:
  default: standard
  enable:
    - copyloopvar
    - errorlint
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    misspell:
      ignore-rules: [creater] # a field of k8s.io/apiserver
  exclusions:
    rules:
      # Kubernetes still serves Endpoints, so yawl does.
      - linters: [staticcheck]
        text: 'SA1019: corev1\.(Endpoints|EndpointSubset) is deprecated'
    presets:
      - std-error-handling
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable:
    - gofmt
