apiVersion: unsettle.dev/v1
kind: Scenario
name: unschedulable
description: The cluster is full, and later has room.
include: [invariants.yaml]
steps:
  - inject: {name: full, match: {pod: "*"}, do: unschedulable}
  - apply: [kind.yaml, workspace.yaml]
  - assert: get('Workspace', 'test').status.state == 'Error'
  - heal: full
