apiVersion: unsettle.dev/v1
kind: Scenario
name: pod-watch-held
description: The controller hears that the StatefulSet is ready before it hears of the pod.
include: [invariants.yaml]
steps:
  - inject: {name: late-pods, match: {verb: watch, resource: pods}, do: hold}
  - apply: notebook.yaml
  - assert: list('StatefulSet').exists(s, s.status.readyReplicas == 1)
  - await: {verb: write, resource: notebooks/status, where: request.object.status.readyReplicas == 1}
  - heal: late-pods
