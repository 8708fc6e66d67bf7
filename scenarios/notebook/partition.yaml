apiVersion: unsettle.dev/v1
kind: Scenario
name: partition
description: The controller is cut off from the API server while the user stops the Notebook.
include: [invariants.yaml]
steps:
  - apply: notebook.yaml
  - assert: get('Notebook', 'test').status.readyReplicas == 1
  - chaos:
      apiVersion: chaos-mesh.org/v1alpha1
      kind: NetworkChaos
      metadata: {name: cut-off}
      spec:
        action: partition
        mode: all
        selector: {labelSelectors: {app: notebook-controller}}
        externalTargets: [kubernetes.default.svc]
  - patch: {kind: Notebook, name: test, merge: {metadata: {annotations: {kubeflow-resource-stopped: "2025-01-01T00:00:00Z"}}}}
  - await: cut-off
  - heal: cut-off
