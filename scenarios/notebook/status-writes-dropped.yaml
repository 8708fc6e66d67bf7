apiVersion: unsettle.dev/v1
kind: Scenario
name: status-writes-dropped
description: The API server refuses status writes until the pod is ready. CONNECT must still come (kubeflow/kubeflow issue 6056).
include: [invariants.yaml]
steps:
  - inject:
      name: dropped
      match: {verb: write, resource: notebooks/status}
      do: reject
      times: all
  - apply: notebook.yaml
  - await: {verb: write, resource: notebooks/status, where: request.object.status.readyReplicas == 1}
  - heal: dropped
  - patch: {kind: Notebook, name: test, merge: {metadata: {annotations: {touched: "1"}}}} # cuts the back-off short
  - connect: test
