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
