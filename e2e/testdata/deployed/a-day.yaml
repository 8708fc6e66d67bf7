apiVersion: unsettle.dev/v1
kind: Scenario
name: the-lease-lasts-a-day
steps:
  - advance: 24h
  - apply: order.yaml
  - assert: get('ConfigMap', 'order').data.done == 'true'
invariants:
  - {name: one-holder, each: Lease, always: self.spec.leaseTransitions == 0}
