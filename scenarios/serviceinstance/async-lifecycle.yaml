apiVersion: unsettle.dev/v1
kind: Scenario
name: async-lifecycle
description: The broker does everything asynchronously.
include: [invariants.yaml]
fakes:
  - {name: broker, broker: {operations: {provision: succeed, update: succeed, deprovision: succeed}}}
steps:
  - apply: [broker.yaml, instance.yaml]
  - assert: condition(get('ServiceInstance', 'test'), 'Ready').status == 'True'
  - patch: {kind: ServiceInstance, name: test, merge: {spec: {clusterServicePlanExternalName: large}}}
  - assert: get('ServiceInstance', 'test').status.externalProperties.clusterServicePlanExternalName == 'large'
  - delete: {kind: ServiceInstance, name: test}
