apiVersion: unsettle.dev/v1
kind: Scenario
name: pod-failure
description: Chaos Mesh's pod-failure keeps the pod down. The Workspace must stop offering Connect, and offer it again afterwards.
include: [invariants.yaml]
steps:
  - apply: [kind.yaml, workspace.yaml]
  - assert: get('Workspace', 'test').status.state == 'Running'
  - chaos:
      apiVersion: chaos-mesh.org/v1alpha1
      kind: PodChaos
      metadata: {name: failure}
      spec:
        action: pod-failure
        mode: all
        selector: {labelSelectors: {notebooks.kubeflow.org/workspace-name: test}}
  - assert: get('Workspace', 'test').status.state == 'Error'
  - heal: failure
  - connect: ws-test*
