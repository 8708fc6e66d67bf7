# No time can be skipped. The first fails all the same. A restart would cure the second, so that is inconclusive.
apiVersion: unsettle.dev/v1
kind: Scenario
name: nothing-cures-it
vars: {HABITS: follows-spec}
clock: real
checks: [follows-spec]
steps:
  - apply: sample.yaml
  - settle: {}
  - patch: {kind: Site, name: shop, merge: {spec: {greeting: Goodbye}}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: a-slow-timer
vars: {HABITS: polls}
clock: real
checks: [restores-children]
steps:
  - apply: {apiVersion: example.com/v1, kind: Site, metadata: {name: shop}, spec: {image: "busybox:1.37", replicas: 0}}
  - settle: {}
  - delete: {kind: Service, name: shop}
