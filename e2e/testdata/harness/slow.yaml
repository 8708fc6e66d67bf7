apiVersion: unsettle.dev/v1
kind: Scenario
name: slow
clock: real
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: finish}}
  - assert: {expr: "true", for: 10m}
