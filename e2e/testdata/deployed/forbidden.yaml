apiVersion: unsettle.dev/v1
kind: Scenario
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: overreach}}
