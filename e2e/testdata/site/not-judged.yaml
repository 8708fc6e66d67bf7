# Each gives one of the laws nothing to compare, and is inconclusive.
apiVersion: unsettle.dev/v1
kind: Scenario
name: the-fresh-run-is-unhealthy
checks: [follows-spec]
steps:
  - apply: sample.yaml
  - settle: {}
  - patch: {kind: Site, name: shop, merge: {spec: {theme: absent}}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: it-was-not-at-rest
checks: [restart-changes-nothing]
steps:
  - apply: sample.yaml
  - controller: restart
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: there-is-no-neighbour
checks: [neighbours-apart]
steps:
  - apply: sample.yaml
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: nothing-has-a-status
checks: [tells-the-user]
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: dark}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: there-is-no-upgrade
checks: [survives-upgrade]
steps:
  - apply: sample.yaml
