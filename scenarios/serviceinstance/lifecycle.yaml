apiVersion: unsettle.dev/v1
kind: Scenario
name: lifecycle
description: With no faults, an instance is provisioned, moved to another plan and deleted.
include: [invariants.yaml]
steps:
  - apply: [broker.yaml, instance.yaml]
  - assert: condition(get('ServiceInstance', 'test'), 'Ready').status == 'True'
  - settle: {}
  - patch: {kind: ServiceInstance, name: test, merge: {spec: {clusterServicePlanExternalName: large}}}
  - assert: get('ServiceInstance', 'test').status.externalProperties.clusterServicePlanExternalName == 'large'
  - settle: {}
  - delete: {kind: ServiceInstance, name: test}
  - assert: list('ServiceInstance').size() == 0
