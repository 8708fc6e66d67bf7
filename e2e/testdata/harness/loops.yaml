apiVersion: unsettle.dev/v1
kind: Scenario
name: loop-in-an-advance
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: loop}}
  - advance: 24h
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: election-through-a-configmap
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: hold-as-a-lock}}
  - await: {verb: patch, resource: configmaps, times: 3}
  - settle: {}
