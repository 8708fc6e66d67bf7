apiVersion: unsettle.dev/v1
kind: Scenario
name: no-network-but-loopback
steps:
  - apply: order.yaml
  - assert: get('ConfigMap', 'order').data.interfaces == '1' && list('Lease').size() == 1
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: the-second-replica-takes-over
vars: {REPLICAS: 2}
steps:
  - controller: {do: stop, replica: 1}
  - apply: order.yaml
  - assert: get('ConfigMap', 'order').data.pod == 'deployed-system/manager-2'
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: it-may-fail-fast-while-it-starts
steps:
  - inject: {name: refused, match: {verb: list, resource: configmaps, where: request.namespace == 'kube-public'}, do: reject, times: 2}
  - controller: restart
  - apply: order.yaml
  - assert: get('ConfigMap', 'order').data.done == 'true'
