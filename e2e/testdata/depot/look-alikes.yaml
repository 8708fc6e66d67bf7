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
