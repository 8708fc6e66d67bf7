apiVersion: unsettle.dev/v1
kind: Scenario
name: pause-resume
description: The Workspace is resumed while its pod is still terminating from the pause.
include: [invariants.yaml]
steps:
  - apply: [kind.yaml, workspace.yaml]
  - assert: get('Workspace', 'test').status.state == 'Running'
  - inject: {name: slow-stop, match: {pod: "*"}, do: stuck-terminating}
  - patch: {kind: Workspace, name: test, merge: {spec: {paused: true}}}
  - assert: get('Workspace', 'test').status.state == 'Terminating'
  - await: slow-stop
  - patch: {kind: Workspace, name: test, merge: {spec: {paused: false}}}
  - settle: {}
  - heal: slow-stop
  - assert: get('Workspace', 'test').status.state == 'Running'
  - patch: {kind: Workspace, name: test, merge: {spec: {paused: true}}}
