apiVersion: unsettle.dev/v1
kind: Scenario
description: A node refuses a malformed image and a forbidden root, and resizes a running pod.
steps:
  - apply:
      - {apiVersion: v1, kind: Pod, metadata: {name: untagged}, spec: {containers: [{name: c, image: "db:"}]}}
      - {apiVersion: v1, kind: Pod, metadata: {name: root}, spec: {securityContext: {runAsNonRoot: true, runAsUser: 0}, containers: [{name: c, image: db}]}}
      - {apiVersion: v1, kind: Pod, metadata: {name: grows}, spec: {containers: [{name: c, image: db, resources: {requests: {cpu: 1}}}]}}
  - assert: get('Pod', 'grows').status.phase == 'Running'
  - patch: {kind: Pod, name: grows, subresource: resize, merge: {spec: {containers: [{name: c, image: db, resources: {requests: {cpu: 2}}}]}}}
invariants:
  - name: image-refused
    eventually: get('Pod', 'untagged').status.containerStatuses[0].state.waiting.reason == 'InvalidImageName'
  - name: root-refused
    eventually: get('Pod', 'root').status.containerStatuses[0].state.waiting.message.contains('breaks non-root policy')
  - name: resized
    eventually: get('Pod', 'grows').status.containerStatuses[0].resources.requests.cpu == '2'
