apiVersion: unsettle.dev/v1
kind: Scenario
name: oom
description: The main container runs out of memory again and again, and then stops doing so.
include: [invariants.yaml]
steps:
  - apply: [kind.yaml, workspace.yaml]
  - assert: get('Workspace', 'test').status.state == 'Running'
  - inject: {name: hungry, match: {pod: "*", container: main}, do: oom, times: all}
  - assert: get('Workspace', 'test').status.state == 'Error'
  - heal: hungry
