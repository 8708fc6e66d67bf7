apiVersion: unsettle.dev/v1
kind: Scenario
name: failed-then-deleted
description: A provision fails at the broker, which keeps a half-made instance, and the user gives up and deletes the object.
include: [invariants.yaml]
steps:
  - fake: {name: broker, operations: {provision: fail}}
  - apply: [broker.yaml, instance.yaml]
  - assert: condition(get('ServiceInstance', 'test'), 'Failed').status == 'True'
  - delete: {kind: ServiceInstance, name: test}
