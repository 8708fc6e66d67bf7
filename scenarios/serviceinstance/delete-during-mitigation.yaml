apiVersion: unsettle.dev/v1
kind: Scenario
name: delete-during-mitigation
description: The user deletes the instance while the mitigation's DELETEs are failing.
include: [invariants.yaml]
steps:
  - inject: {name: failed, match: {fake: broker, op: provision}, do: lose-reply}
  - inject: {name: undeletable, match: {fake: broker, op: deprovision}, do: reject, times: all}
  - apply: [broker.yaml, instance.yaml]
  - await: {fault: undeletable, times: 3}
  - delete: {kind: ServiceInstance, name: test}
  - assert: get('ServiceInstance', 'test').status.currentOperation == 'Deprovision'
  - heal: undeletable
