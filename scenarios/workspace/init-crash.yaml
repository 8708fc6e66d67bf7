apiVersion: unsettle.dev/v1
kind: Scenario
name: init-crash
description: An init container that a mesh added crashes for good. The pod stays Pending; the Workspace must not (kubeflow/notebooks PR 210).
include: [invariants.yaml]
admission:
  - initContainers: [{name: setup, image: "${IMAGE}", command: ["true"]}]
steps:
  - inject: {name: crashing, match: {pod: "*", container: setup}, do: crash, times: all, permanent: true}
  - apply: [kind.yaml, workspace.yaml]
  - await: {fault: crashing, times: 3}
invariants:
  - name: error-names-the-cause
    each: Workspace
    when: self.status.state == 'Error'
    eventually: self.status.stateMessage.contains('setup')
