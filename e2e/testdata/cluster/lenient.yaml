apiVersion: unsettle.dev/v1
kind: Scenario
description: A lenient cluster starts any pod.
cluster: {lenient: true}
steps:
  - apply: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {nodeSelector: {disk: none}, containers: [{name: c, image: web, envFrom: [{secretRef: {name: absent}}]}]}}
  - assert: get('Pod', 'web').status.phase == 'Running'
