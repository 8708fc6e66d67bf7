apiVersion: unsettle.dev/v1
kind: Scenario
name: sidecar-crash
description: A sidecar crashes for good while the main container is fine (kubeflow/notebooks PR 210).
include: [invariants.yaml]
admission:
  - containers: [{name: mesh, image: "${IMAGE}", command: [sleep, "86400"]}]
steps:
  - inject: {name: crashing, match: {pod: "*", container: mesh}, do: crash, times: all, permanent: true}
  - apply: [kind.yaml, workspace.yaml]
  - await: {fault: crashing, times: 3}
invariants:
  - name: error-names-the-cause
    each: Workspace
    when: self.status.state == 'Error'
    eventually: self.status.stateMessage.contains('mesh')
