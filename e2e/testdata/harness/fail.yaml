# Each of these breaks one thing.
apiVersion: unsettle.dev/v1
kind: Scenario
name: recovered-panic
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: panic}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: exit
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: exit}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: heartbeat
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: heartbeat}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: invalid-write
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: create-invalid}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: finalizer
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: kept, finalizers: [example.com/never]}}
  - delete: {kind: ConfigMap, name: kept}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: forgotten-error
steps:
  - inject: {name: refused, match: {verb: patch}, do: reject}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: finish-or-forget}}
invariants:
  - {name: done, eventually: "get('ConfigMap', 'order').data.done == 'true'"}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: false-assertion
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: finish}}
  - assert: {expr: "get('ConfigMap', 'order').data.done == 'never'", within: 1s}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: lapsed-assertion
steps:
  - inject: {name: slow, match: {verb: patch}, do: delay, by: 300ms}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: finish}}
  - assert: {expr: "!has(get('ConfigMap', 'order').data.done)", for: 30s}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: accepted-step
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: finish}}
    refused: 403
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: second-volume
steps:
  - inject: {name: lost, match: {fake: cloud, op: volumes.create}, do: lose-reply}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: create-volume}}
invariants:
  - {name: one-volume, always: fakes.cloud.collections.volumes.size() <= 1}
