apiVersion: unsettle.dev/v1
kind: Scenario
name: watch-expired
description: The Notebook is deleted and made again while the controller's watch is broken, so it never sees the delete.
include: [invariants.yaml]
steps:
  - apply: notebook.yaml
  - assert: get('Notebook', 'test').status.readyReplicas == 1
  - settle: {}
  - inject: {name: gap, match: {verb: watch, resource: notebooks}, do: expire, for: 1m}
  - delete: {kind: Notebook, name: test}
  - assert: list('StatefulSet').size() == 0
  - apply: notebook.yaml
  - heal: gap
