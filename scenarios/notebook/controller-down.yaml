apiVersion: unsettle.dev/v1
kind: Scenario
name: controller-down
description: The controller dies once it has made the StatefulSet, and is back only when the pod is ready.
include: [invariants.yaml]
steps:
  - inject: {name: down, match: {verb: create, resource: statefulsets}, do: crash-after, for: 1m}
  - apply: notebook.yaml
  - assert: list('StatefulSet').exists(s, s.status.readyReplicas == 1)
  - heal: down
