apiVersion: unsettle.dev/v1
kind: Scenario
name: pod-kill
description: Chaos Mesh's pod-kill takes the notebook's pod. CONNECT must come back.
include: [invariants.yaml]
steps:
  - apply: notebook.yaml
  - assert: get('Notebook', 'test').status.readyReplicas == 1
  - chaos:
      apiVersion: chaos-mesh.org/v1alpha1
      kind: PodChaos
      metadata: {name: kill}
      spec:
        action: pod-kill
        mode: one
        selector: {labelSelectors: {notebook-name: test}}
  - connect: test
