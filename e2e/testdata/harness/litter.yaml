apiVersion: unsettle.dev/v1
kind: Scenario
name: litter
description: Run twice on one cluster, this passes only if the first run leaves nothing behind.
steps:
  - assert: {expr: "get('ConfigMap', 'default/installed').data.value == 'original'", within: 1s}
  - patch: {kind: ConfigMap, namespace: default, name: installed, merge: {data: {value: changed}}}
  - patch: {kind: ClusterRole, name: litter, merge: {}}
    refused: 404
  - patch: {kind: Namespace, name: litter, merge: {}}
    refused: 404
  - apply: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: litter, finalizers: [example.com/never]}}
  - apply: {apiVersion: v1, kind: Namespace, metadata: {name: litter}}
  - apply: {apiVersion: v1, kind: Service, metadata: {name: fixed}, spec: {clusterIP: 10.0.0.99, ports: [{port: 80}]}}
  - apply: pod.yaml
  - assert: condition(get('Pod', 'web'), 'Ready').status == 'True'
