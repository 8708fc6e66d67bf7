apiVersion: unsettle.dev/v1
kind: Scenario
name: by-a-step
steps:
  - apply: {apiVersion: v1, kind: Secret, metadata: {name: login, namespace: default}, stringData: {password: overwritten}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: before-a-check
checks: [follows-spec]
steps:
  - apply: {apiVersion: v1, kind: Secret, metadata: {name: login, namespace: default}, stringData: {password: overwritten}}
  - apply: {apiVersion: example.com/v1, kind: Site, metadata: {name: blog}, spec: {image: busybox}}
  - settle: {}
  - patch: {kind: Site, name: blog, merge: {spec: {greeting: Hello}}}
---
# The theme is the cluster's, so the controller is told that there is none.
apiVersion: unsettle.dev/v1
kind: Scenario
name: hidden-reference
steps:
  - apply: {apiVersion: example.com/v1, kind: Site, metadata: {name: blog, namespace: default}, spec: {image: busybox, theme: navy}}
  - settle: {}
invariants:
  - {name: never-waits, each: Site, always: "!has(self.status) || self.status.conditions[0].reason != 'Waiting'"}
