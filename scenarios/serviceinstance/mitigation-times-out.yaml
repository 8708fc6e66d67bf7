apiVersion: unsettle.dev/v1
kind: Scenario
name: mitigation-times-out
description: Mitigation is given up, and then the spec is edited. Nothing may be provisioned over the orphan (service-catalog PR 1789).
include: [invariants.yaml]
vars: {RETRY_DURATION: 1s}
steps:
  - inject: {name: failed, match: {fake: broker, op: provision}, do: lose-reply}
  - inject: {name: undeletable, match: {fake: broker, op: deprovision}, do: reject, times: all, permanent: true}
  - apply: [broker.yaml, instance.yaml]
  - assert: condition(get('ServiceInstance', 'test'), 'Ready').reason == 'OrphanMitigationFailed'
  - patch: {kind: ServiceInstance, name: test, merge: {spec: {clusterServicePlanExternalName: large}}}
