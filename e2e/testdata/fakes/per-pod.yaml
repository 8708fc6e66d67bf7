apiVersion: unsettle.dev/v1
kind: Scenario
description: The pod's process ends at the second call. Its container restarts, and the new process counts from 1.
fakes:
  - name: counter
    pods: app=web
    program: {command: [python3, counter.py], env: {EXIT_AT: 2}, port: 7000, perPod: true, clock: skip}
steps:
  - apply: web.yaml
  - assert: condition(get('Pod', 'web'), 'Ready').status == 'True'
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: first}, data: {do: call, a: "count POD_IP:8080"}}
  - assert: get('ConfigMap', 'first').data['a.answer'] == '1\n'
  - advance: 1h
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: second}, data: {do: call, a: "count web.${NAMESPACE}:80"}}
  - assert: get('ConfigMap', 'second').data['a.answer'] == '1\n' && get('Pod', 'web').status.containerStatuses[0].restartCount == 1
