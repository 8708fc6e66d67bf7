# These pass as written and have no invariants, so only comparing states can find their bugs.
apiVersion: unsettle.dev/v1
kind: Scenario
name: generated-child
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: create-generated}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: forgetful
vars: {DO: finish-or-forget}
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: "${DO}"}}
