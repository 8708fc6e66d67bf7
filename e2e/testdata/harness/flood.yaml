apiVersion: unsettle.dev/v1
kind: Scenario
name: log-flood
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {do: flood-log}}
  - assert: {expr: "get('ConfigMap', 'a').data.done == 'true'", within: 2m}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: api-flood
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {do: flood-api}}
  - assert: {expr: "false", within: 5m}
