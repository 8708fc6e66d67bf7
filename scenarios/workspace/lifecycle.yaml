apiVersion: unsettle.dev/v1
kind: Scenario
name: lifecycle
description: With no faults, a Workspace is created, paused, resumed, given another image and deleted.
include: [invariants.yaml]
steps:
  - apply: [kind.yaml, workspace.yaml]
  - assert: get('Workspace', 'test').status.state == 'Running'
  - connect: ws-test*
  - settle: {}
  - patch: {kind: Workspace, name: test, merge: {spec: {paused: true}}}
  - assert: get('Workspace', 'test').status.state == 'Paused'
  - settle: {}
  - patch: {kind: Workspace, name: test, merge: {spec: {paused: false}}}
  - assert: get('Workspace', 'test').status.state == 'Running'
  - settle: {}
  - patch: {kind: Workspace, name: test, merge: {spec: {podTemplate: {options: {imageConfig: v2}}}}}
  - assert: >-
      list('Pod').exists(p, p.spec.containers[0].ports[0].containerPort == 8889 && condition(p, 'Ready').status == 'True') &&
      get('Workspace', 'test').status.state == 'Running'
  - connect: ws-test*
  - settle: {}
  - delete: {kind: Workspace, name: test}
  - assert: "!has(get('WorkspaceKind', 'jupyter').metadata.finalizers)" # it is no longer in use
  - delete: {kind: WorkspaceKind, name: jupyter}
  - assert: list('Pod').size() == 0 && list('StatefulSet').size() == 0 && list('WorkspaceKind').size() == 0
