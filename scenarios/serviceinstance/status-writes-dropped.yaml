# A life with one mitigation in it, and the status write of one stage dropped in each scenario.
# Six failures outlast client-go's default retries.
apiVersion: unsettle.dev/v1
kind: Scenario
name: provision-intent-dropped
description: The write before the PUT is dropped.
include: [invariants.yaml]
steps:
  - inject: {name: failed, match: {fake: broker, op: provision}, do: lose-reply}
  - inject:
      name: dropped
      match: {verb: update, resource: serviceinstances/status, where: "condition(request.object, 'Ready').reason == 'ProvisionRequestInFlight'"}
      do: reject
      times: 6
  - apply: [broker.yaml, instance.yaml]
  - assert: condition(get('ServiceInstance', 'test'), 'Ready').status == 'True'
  - patch: {kind: ServiceInstance, name: test, merge: {spec: {clusterServicePlanExternalName: large}}}
  - assert: get('ServiceInstance', 'test').status.externalProperties.clusterServicePlanExternalName == 'large'
  - delete: {kind: ServiceInstance, name: test}
  - assert: list('ServiceInstance').size() == 0
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: mitigation-start-dropped
description: The write that sets the flag is dropped.
include: [invariants.yaml]
steps:
  - inject: {name: failed, match: {fake: broker, op: provision}, do: lose-reply}
  - inject:
      name: dropped
      match: {verb: update, resource: serviceinstances/status, where: "condition(request.object, 'Ready').reason == 'StartingInstanceOrphanMitigation'"}
      do: reject
      times: 6
  - apply: [broker.yaml, instance.yaml]
  - assert: condition(get('ServiceInstance', 'test'), 'Ready').status == 'True'
  - patch: {kind: ServiceInstance, name: test, merge: {spec: {clusterServicePlanExternalName: large}}}
  - assert: get('ServiceInstance', 'test').status.externalProperties.clusterServicePlanExternalName == 'large'
  - delete: {kind: ServiceInstance, name: test}
  - assert: list('ServiceInstance').size() == 0
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: mitigation-end-dropped
description: The write that clears the flag is dropped.
include: [invariants.yaml]
steps:
  - inject: {name: failed, match: {fake: broker, op: provision}, do: lose-reply}
  - inject:
      name: dropped
      match: {verb: update, resource: serviceinstances/status, where: "condition(request.object, 'Ready').reason == 'OrphanMitigationSuccessful'"}
      do: reject
      times: 6
  - apply: [broker.yaml, instance.yaml]
  - assert: condition(get('ServiceInstance', 'test'), 'Ready').status == 'True'
  - patch: {kind: ServiceInstance, name: test, merge: {spec: {clusterServicePlanExternalName: large}}}
  - assert: get('ServiceInstance', 'test').status.externalProperties.clusterServicePlanExternalName == 'large'
  - delete: {kind: ServiceInstance, name: test}
  - assert: list('ServiceInstance').size() == 0
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: provision-outcome-dropped
description: The write after a successful PUT is dropped.
include: [invariants.yaml]
steps:
  - inject: {name: failed, match: {fake: broker, op: provision}, do: lose-reply}
  - inject:
      name: dropped
      match: {verb: update, resource: serviceinstances/status, where: "condition(request.object, 'Ready').reason == 'ProvisionedSuccessfully'"}
      do: reject
      times: 6
  - apply: [broker.yaml, instance.yaml]
  - assert: condition(get('ServiceInstance', 'test'), 'Ready').status == 'True'
  - patch: {kind: ServiceInstance, name: test, merge: {spec: {clusterServicePlanExternalName: large}}}
  - assert: get('ServiceInstance', 'test').status.externalProperties.clusterServicePlanExternalName == 'large'
  - delete: {kind: ServiceInstance, name: test}
  - assert: list('ServiceInstance').size() == 0
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: update-intent-dropped
description: The write before the PATCH is dropped.
include: [invariants.yaml]
steps:
  - inject: {name: failed, match: {fake: broker, op: provision}, do: lose-reply}
  - inject:
      name: dropped
      match: {verb: update, resource: serviceinstances/status, where: "condition(request.object, 'Ready').reason == 'UpdateInstanceRequestInFlight'"}
      do: reject
      times: 6
  - apply: [broker.yaml, instance.yaml]
  - assert: condition(get('ServiceInstance', 'test'), 'Ready').status == 'True'
  - patch: {kind: ServiceInstance, name: test, merge: {spec: {clusterServicePlanExternalName: large}}}
  - assert: get('ServiceInstance', 'test').status.externalProperties.clusterServicePlanExternalName == 'large'
  - delete: {kind: ServiceInstance, name: test}
  - assert: list('ServiceInstance').size() == 0
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: update-outcome-dropped
description: The write after the PATCH is dropped.
include: [invariants.yaml]
steps:
  - inject: {name: failed, match: {fake: broker, op: provision}, do: lose-reply}
  - inject:
      name: dropped
      match: {verb: update, resource: serviceinstances/status, where: "condition(request.object, 'Ready').reason == 'InstanceUpdatedSuccessfully'"}
      do: reject
      times: 6
  - apply: [broker.yaml, instance.yaml]
  - assert: condition(get('ServiceInstance', 'test'), 'Ready').status == 'True'
  - patch: {kind: ServiceInstance, name: test, merge: {spec: {clusterServicePlanExternalName: large}}}
  - assert: get('ServiceInstance', 'test').status.externalProperties.clusterServicePlanExternalName == 'large'
  - delete: {kind: ServiceInstance, name: test}
  - assert: list('ServiceInstance').size() == 0
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: deprovision-intent-dropped
description: The write before the DELETE is dropped.
include: [invariants.yaml]
steps:
  - inject: {name: failed, match: {fake: broker, op: provision}, do: lose-reply}
  - inject:
      name: dropped
      match: {verb: update, resource: serviceinstances/status, where: "condition(request.object, 'Ready').reason == 'DeprovisionRequestInFlight'"}
      do: reject
      times: 6
  - apply: [broker.yaml, instance.yaml]
  - assert: condition(get('ServiceInstance', 'test'), 'Ready').status == 'True'
  - patch: {kind: ServiceInstance, name: test, merge: {spec: {clusterServicePlanExternalName: large}}}
  - assert: get('ServiceInstance', 'test').status.externalProperties.clusterServicePlanExternalName == 'large'
  - delete: {kind: ServiceInstance, name: test}
  - assert: list('ServiceInstance').size() == 0
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: deprovision-outcome-dropped
description: The write after the DELETE is dropped.
include: [invariants.yaml]
steps:
  - inject: {name: failed, match: {fake: broker, op: provision}, do: lose-reply}
  - inject:
      name: dropped
      match: {verb: update, resource: serviceinstances/status, where: "condition(request.object, 'Ready').reason == 'DeprovisionedSuccessfully'"}
      do: reject
      times: 6
  - apply: [broker.yaml, instance.yaml]
  - assert: condition(get('ServiceInstance', 'test'), 'Ready').status == 'True'
  - patch: {kind: ServiceInstance, name: test, merge: {spec: {clusterServicePlanExternalName: large}}}
  - assert: get('ServiceInstance', 'test').status.externalProperties.clusterServicePlanExternalName == 'large'
  - delete: {kind: ServiceInstance, name: test}
  - assert: list('ServiceInstance').size() == 0
