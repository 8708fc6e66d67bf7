apiVersion: unsettle.dev/v1
kind: Scenario
name: no-needless-writes
description: Neither an edit that changes nothing nor a restart is a reason to write the status.
include: [invariants.yaml]
steps:
  - apply: [kind.yaml, workspace.yaml]
  - assert: get('Workspace', 'test').status.state == 'Running'
  - settle: {}
  - patch: {kind: Workspace, name: test, merge: {metadata: {annotations: {touched: "1"}}}}
  - settle: {}
  - controller: restart
