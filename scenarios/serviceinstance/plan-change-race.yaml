apiVersion: unsettle.dev/v1
kind: Scenario
name: plan-change-race
description: The plan changes while a provision is in flight, and the provision fails. The DELETE must carry the first plan (service-catalog PR 1803).
include: [invariants.yaml]
steps:
  - inject: {name: in-flight, match: {fake: broker, op: provision}, do: hold, then: lose-reply, code: 500}
  - apply: [broker.yaml, instance.yaml]
  - await: in-flight
  - patch: {kind: ServiceInstance, name: test, merge: {spec: {clusterServicePlanExternalName: large}}}
  - heal: in-flight # the broker makes the instance, and answers 500
  - await: {fake: broker, op: deprovision}
  - assert: condition(get('ServiceInstance', 'test'), 'Ready').status == 'True'
