# For the benchmark of skipping.
apiVersion: unsettle.dev/v1
kind: Scenario
name: alone
vars: {BY: 1h}
steps:
  - advance: ${BY}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: leader
config: ../deployed/unsettle.yaml
vars: {BY: 1h}
steps:
  - advance: ${BY}
