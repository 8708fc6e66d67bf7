# None of these tests what it sets out to.
apiVersion: unsettle.dev/v1
kind: Scenario
name: unfired-fault
steps:
  - inject: {name: idle, match: {verb: delete, resource: pods}, do: reject}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: finish}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: absent-kind
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: finish}}
invariants:
  - {name: scaled, each: Deployment, eventually: self.status.replicas == 1}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: unmet-await
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: finish}}
  - await: {verb: delete, resource: pods, within: 500ms}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: nothing-to-refuse
steps:
  - patch: {kind: ConfigMap, name: misspelt, merge: {data: {do: finish}}}
    refused: {}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: nothing-left-to-check
steps:
  - apply: {apiVersion: v1, kind: Secret, metadata: {name: brief}}
  - delete: {kind: Secret, name: brief}
invariants:
  - {name: too-late, each: Secret, eventually: "false"}
