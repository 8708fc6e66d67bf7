apiVersion: unsettle.dev/v1
kind: Scenario
name: known
labels: [known]
knownFailure: https://bugs.example/1
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: exit}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: worse
labels: [known, worse]
knownFailure: {link: "https://bugs.example/2", invariants: [settles]}
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: exit}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: fixed
labels: [known]
knownFailure: https://bugs.example/3
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: finish}}
