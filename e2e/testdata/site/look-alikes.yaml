# None of these is a bug, though no word of the controller's says so in English.
apiVersion: unsettle.dev/v1
kind: Scenario
name: diary
vars: {HABITS: diary}
checks: [follows-spec]
steps:
  - apply: sample.yaml
  - settle: {}
  - patch: {kind: Site, name: shop, merge: {spec: {greeting: Goodbye}}}
  - settle: {}
  - patch: {kind: Site, name: shop, merge: {spec: {greeting: Welcome}}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: runs-once
vars: {HABITS: runs-once}
checks: [follows-spec]
steps:
  - apply: sample.yaml
  - settle: {}
  - patch: {kind: Site, name: shop, merge: {spec: {greeting: Goodbye}}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: says-no
vars: {HABITS: says-no}
checks: [follows-spec]
steps:
  - apply: sample.yaml
  - settle: {}
  - patch: {kind: Site, name: shop, merge: {spec: {greeting: Goodbye}}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: stalls
vars: {HABITS: stalls}
checks: [follows-spec]
steps:
  - apply: sample.yaml
  - settle: {}
  - patch: {kind: Site, name: shop, merge: {spec: {greeting: Goodbye}}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: a-shared-child-stays
vars: {HABITS: shares-a-shop}
checks: [leaves-nothing]
steps:
  - apply: sample.yaml
  - settle: {}
  - delete: {kind: Site, name: shop}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: a-shared-child-serves-both
vars: {HABITS: shares-a-shop}
checks: [neighbours-apart]
steps:
  - apply: sample.yaml
  - settle: {}
  - apply: {apiVersion: example.com/v1, kind: Site, metadata: {name: blog}, spec: {image: "busybox:1.37"}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: random-names
vars: {HABITS: random-names}
checks: [restores-children]
steps:
  - apply: sample.yaml
  - settle: {}
  - delete: {kind: Secret, name: shop-*-token}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: a-timer-beside-a-twin
vars: {HABITS: idle-changes-nothing}
checks: [neighbours-apart]
steps:
  - apply: sample.yaml
  - settle: {}
  - apply: {apiVersion: example.com/v1, kind: Site, metadata: {name: blog}, spec: {image: "busybox:1.37"}}
  - advance: 1h
