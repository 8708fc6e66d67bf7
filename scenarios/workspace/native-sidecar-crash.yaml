apiVersion: unsettle.dev/v1
kind: Scenario
name: native-sidecar-crash
description: A native sidecar, an init container that keeps running, starts to crash once the Workspace is up.
include: [invariants.yaml]
admission:
  - initContainers: [{name: mesh, image: "${IMAGE}", command: [sleep, "86400"], restartPolicy: Always}]
steps:
  - apply: [kind.yaml, workspace.yaml]
  - assert: get('Workspace', 'test').status.state == 'Running'
  - inject: {name: crashing, match: {pod: "*", container: mesh}, do: crash, times: all, permanent: true}
  - await: {fault: crashing, times: 3}
invariants:
  - name: error-names-the-cause
    each: Workspace
    when: self.status.state == 'Error'
    eventually: self.status.stateMessage.contains('mesh')
