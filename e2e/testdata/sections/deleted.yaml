apiVersion: unsettle.dev/v1
kind: Scenario
checks: [restores-children]
steps:
  - apply: ../site/sample.yaml
  - settle: {}
  - delete: {kind: ConfigMap, name: news}
