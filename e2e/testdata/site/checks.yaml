# Each fails by its own check, and passes with --set HOW=-legally.
apiVersion: unsettle.dev/v1
kind: Scenario
name: follows-spec
vars: {HABITS: follows-spec}
checks: [follows-spec]
steps:
  - apply: sample.yaml
  - settle: {}
  - patch: {kind: Site, name: shop, merge: {spec: {greeting: Goodbye}}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: restores-children
vars: {HABITS: restores-children}
checks: [restores-children]
steps:
  - apply: sample.yaml
  - settle: {}
  - delete: {kind: Service, name: shop}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: order-free
vars: {HABITS: order-free}
checks: [order-free]
steps:
  - apply: {apiVersion: example.com/v1, kind: Site, metadata: {name: shop}, spec: {image: "busybox:1.37", theme: dark}}
  - settle: {}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: dark}, data: {colour: black}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: neighbours-apart
vars: {HABITS: neighbours-apart}
checks: [neighbours-apart]
steps:
  - apply: sample.yaml
  - settle: {}
  - apply: {apiVersion: example.com/v1, kind: Site, metadata: {name: blog}, spec: {image: "busybox:1.37"}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: starts-afresh
vars: {HABITS: starts-afresh}
checks: [starts-afresh]
steps:
  - apply: sample.yaml
  - settle: {}
  - delete: {kind: Site, name: shop}
  - settle: {}
  - apply: sample.yaml
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: restart-changes-nothing
vars: {HABITS: restart-changes-nothing}
checks: [restart-changes-nothing]
steps:
  - apply: sample.yaml
  - settle: {}
  - controller: restart
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: idle-changes-nothing
vars: {HABITS: idle-changes-nothing}
checks: [idle-changes-nothing]
steps:
  - apply: sample.yaml
  - settle: {}
  - advance: 1h
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: deterministic
vars: {HABITS: deterministic}
checks: [deterministic]
steps:
  - apply: {apiVersion: example.com/v1, kind: Site, metadata: {name: shop}, spec: {image: "busybox:1.37", env: {A: a, B: b, C: c, D: d, E: e, F: f, G: g, H: h}}}
  - settle: {}
  - advance: 1h
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: tells-the-user
vars: {HABITS: tells-the-user}
checks: [tells-the-user]
disable: [no-stuck-write]
steps:
  - apply: {apiVersion: example.com/v1, kind: Site, metadata: {name: a.dot}, spec: {image: "busybox:1.37"}} # no Service can have that name
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: leaves-nothing
vars: {HABITS: leaves-nothing}
checks: [leaves-nothing]
steps:
  - apply: sample.yaml
  - settle: {}
  - delete: {kind: Site, name: shop}
