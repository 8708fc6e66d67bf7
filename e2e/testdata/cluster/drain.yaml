apiVersion: unsettle.dev/v1
kind: Scenario
description: A drain moves pods to other nodes, as far as their budget allows.
cluster: {nodes: 3}
steps:
  - apply: db.yaml
  - assert: get('PodDisruptionBudget', 'db').status.disruptionsAllowed == 1
  - node: {do: drain, name: fake-node}
  - assert: list('Pod').exists(p, p.spec.nodeName == 'fake-node-3') && get('PodDisruptionBudget', 'db').status.disruptionsAllowed == 1
  - node: cordon
  - evict: db-0
  - assert: "condition(get('Pod', 'db-0'), 'PodScheduled').message == '0/3 nodes are available: 3 node(s) were unschedulable.'"
  - evict: db-1
    refused: 429
  - inject: {name: upgrade, match: {pod: db-1}, do: drain}
  - await: upgrade
  - node: {do: uncordon, name: fake-node}
  - assert: condition(get('Pod', 'db-1'), 'PodScheduled').reason == 'Unschedulable'
invariants:
  - name: budget-is-kept
    each: PodDisruptionBudget
    always: self.status.currentHealthy > 0 || !list('Node').exists(n, has(n.spec.unschedulable))
  - name: whole-again
    eventually: get('PodDisruptionBudget', 'db').status.currentHealthy == 2
