apiVersion: unsettle.dev/v1
kind: Scenario
name: old-object
description: An object from before the OrphanMitigation condition has only the flag.
include: [invariants.yaml]
steps:
  - apply: broker.yaml
  - assert: condition(get('ClusterServiceBroker', 'broker'), 'Ready').status == 'True'
  - controller: {do: stop, name: serviceinstance}
  - apply: instance.yaml
  - patch:
      kind: ServiceInstance
      name: test
      merge:
        metadata: {finalizers: [kubernetes-incubator/service-catalog]}
        spec: {clusterServiceClassRef: {name: db}, clusterServicePlanRef: {name: small}}
  - patch:
      kind: ServiceInstance
      name: test
      subresource: status
      merge:
        status:
          orphanMitigationInProgress: true
          currentOperation: Provision
          deprovisionStatus: Required
          inProgressProperties: {clusterServicePlanExternalName: small, clusterServicePlanExternalID: small}
  - fake: {name: broker, seed: {id: db-1, planId: small, state: failed}}
  - controller: {do: start, name: serviceinstance}
  - assert: condition(get('ServiceInstance', 'test'), 'OrphanMitigation').status == 'True'
  - assert: condition(get('ServiceInstance', 'test'), 'Ready').status == 'True'
