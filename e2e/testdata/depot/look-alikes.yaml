# Undoing what kubectl did is only a note.
apiVersion: unsettle.dev/v1
kind: Scenario
name: undoes-a-restart
vars: {HABITS: fights-the-autoscaler-legally}
checks: [shares-children]
steps:
  - apply: sample.yaml
  - settle: {}
  - rolloutRestart: {kind: Deployment, name: main}
---
# It turns the change down, and says so, whether or not its pods have room.
apiVersion: unsettle.dev/v1
kind: Scenario
name: never-shrinks
vars: {HABITS: never-shrinks}
checks: [follows-spec]
steps:
  - apply: sample.yaml
  - settle: {}
  - inject: {name: no-room, match: {pod: "*"}, do: unschedulable, times: all, permanent: true}
  - patch: {kind: Depot, name: main, merge: {spec: {replicas: 4}}}
  - settle: {}
  - patch: {kind: Depot, name: main, merge: {spec: {replicas: 2}}}
---
# A pod that is not replaced still needs what a new Depot would not have.
apiVersion: unsettle.dev/v1
kind: Scenario
name: keeps-its-meter
vars: {HABITS: keeps-its-meter}
checks: [follows-spec]
steps:
  - apply: {apiVersion: example.com/v1, kind: Depot, metadata: {name: main}, spec: {server: {image: "server:1"}, sidecar: {image: "sidecar:1"}, replicas: 1, autoscaling: true}}
  - settle: {}
  - patch: {kind: Depot, name: main, merge: {spec: {autoscaling: false}}}
---
# The server allots another port in each run.
apiVersion: unsettle.dev/v1
kind: Scenario
name: opens-a-port
vars: {HABITS: opens-a-port}
checks: [follows-spec]
steps:
  - apply: sample.yaml
  - settle: {}
  - patch: {kind: Depot, name: main, merge: {spec: {logLevel: debug}}}
