apiVersion: unsettle.dev/v1
kind: Scenario
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {do: take-a-busy-port}}
