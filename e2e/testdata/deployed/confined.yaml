apiVersion: unsettle.dev/v1
kind: Scenario
name: confined-to-its-own-namespace
vars: {WATCH: deployed-system}
steps:
  - apply: order.yaml
  - assert: {expr: "get('ConfigMap', 'order').data.done == 'true'", within: 1s}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: pointed-at-the-runs-namespace
vars: {WATCH: "${NAMESPACE}"}
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: overreach}}
  - assert: get('Secret', 'order') != null
