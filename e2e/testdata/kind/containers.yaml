apiVersion: unsettle.dev/v1
kind: Scenario
description: Each fault that a real node needs a stand-in for shows in the pod's status.
steps:
  - inject: {name: missing, match: {container: web}, do: start-error}
  - apply: web.yaml
  - assert: list('Pod')[0].status.containerStatuses[0].lastState.terminated.exitCode == 128
  - assert: get('Deployment', 'web').status.readyReplicas == 1
  - inject: {name: unready, match: {container: web}, do: unready}
  - assert: condition(list('Pod')[0], 'Ready').status == 'False'
  - heal: unready
  - assert: condition(list('Pod')[0], 'Ready').status == 'True'
  - inject: {name: stubborn, match: {container: web}, do: ignore-term}
  - inject: {name: dead, match: {container: web}, do: liveness}
  - assert: list('Pod')[0].status.containerStatuses[0].lastState.terminated.exitCode == 137
  - assert: list('Event').exists(e, e.message.contains('failed liveness probe'))
