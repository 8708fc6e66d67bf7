apiVersion: unsettle.dev/v1
kind: Scenario
description: Experiments on pods do what Chaos Mesh's do.
steps:
  - apply:
      - {apiVersion: v1, kind: Pod, metadata: {name: pending}, spec: {nodeSelector: {disk: none}, containers: [{name: c, image: db}]}}
      - &db {apiVersion: v1, kind: Pod, metadata: {name: db}, spec: {containers: [{name: c, image: db}]}}
  - chaos: {apiVersion: chaos-mesh.org/v1alpha1, kind: PodChaos, metadata: {name: unplaced}, spec: {action: pod-kill, mode: all, selector: {fieldSelectors: {metadata.name: pending}}}}
  - assert: get('Pod', 'pending') == null
  - chaos: {apiVersion: chaos-mesh.org/v1alpha1, kind: PodChaos, metadata: {name: sigkill}, spec: {action: container-kill, containerNames: [c], mode: all, selector: {}}}
  - assert: get('Pod', 'db').status.containerStatuses[0].lastState.terminated.exitCode == 137
  - chaos: {apiVersion: chaos-mesh.org/v1alpha1, kind: PodChaos, metadata: {name: failure}, spec: {action: pod-failure, mode: all, selector: {}}}
  - chaos: {apiVersion: chaos-mesh.org/v1alpha1, kind: PodChaos, metadata: {name: graceful}, spec: {action: pod-kill, gracePeriod: 7, mode: all, selector: {}}}
  - assert: get('Pod', 'db').metadata.deletionGracePeriodSeconds == 7
  - assert: get('Pod', 'db') == null
  - apply: *db
  - settle: {}
  - assert: {expr: "get('Pod', 'db').status.containerStatuses[0].restartCount == 0", for: 200ms}
