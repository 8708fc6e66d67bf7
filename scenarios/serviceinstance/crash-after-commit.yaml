apiVersion: unsettle.dev/v1
kind: Scenario
name: crash-after-commit
description: The controller dies between the broker's commit and its status write, and the instance is deleted before it is back.
include: [invariants.yaml]
steps:
  - inject: {name: down, match: {fake: broker, op: provision}, do: crash-after, for: 1m}
  - apply: [broker.yaml, instance.yaml]
  - await: down
  - delete: {kind: ServiceInstance, name: test}
  - heal: down
