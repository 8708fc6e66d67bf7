apiVersion: unsettle.dev/v1
kind: Scenario
description: A pod that is evicted, or whose node is drained or lost, is replaced.
steps:
  - apply: web.yaml
  - assert: get('Deployment', 'web').status.readyReplicas == 1
  - inject: {name: evicted, match: {pod: app=web}, do: evict}
  - assert: list('Event').filter(e, e.reason == 'Scheduled').size() == 2
  - settle: {}
  - inject: {name: cordoned, match: {pod: app=web}, do: cordon}
  - assert: list('Node').exists(n, has(n.spec.unschedulable))
  - heal: cordoned
  - assert: "!list('Node').exists(n, has(n.spec.unschedulable))"
  - inject: {name: drained, match: {pod: app=web}, do: drain}
  - assert: list('Event').filter(e, e.reason == 'Scheduled').size() == 3
  - settle: {}
  - heal: drained
  - inject: {name: lost, match: {pod: app=web}, do: node-loss}
  - assert: list('Event').filter(e, e.reason == 'Scheduled').size() == 4
invariants:
  - name: one-pod-serves
    eventually: list('Pod').size() == 1 && get('Deployment', 'web').status.readyReplicas == 1
