apiVersion: unsettle.dev/v1
kind: Scenario
name: init-recovers
description: An init container crashes three times and then works. The Workspace must come to Running.
include: [invariants.yaml]
admission:
  - initContainers: [{name: setup, image: "${IMAGE}", command: ["true"]}]
steps:
  - inject: {name: crashing, match: {pod: "*", container: setup}, do: crash, times: 3}
  - apply: [kind.yaml, workspace.yaml]
  - await: {fault: crashing, times: 3}
  - connect: ws-test*
