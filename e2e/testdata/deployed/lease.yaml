apiVersion: unsettle.dev/v1
kind: Scenario
name: lease-lost
vars: {REPLICAS: 2, LEASE: 4s}
steps:
  - inject: {name: cut-off, match: {resource: leases, replica: 1}, do: reject, times: all}
  - await: {verb: watch, resource: configmaps, replica: 2}
  - inject: {name: slow, match: {verb: patch, resource: configmaps, replica: 2}, do: delay, by: 1s}
  - apply: order.yaml
  - assert: get('ConfigMap', 'order').data.done == 'true'
