apiVersion: unsettle.dev/v1
kind: Scenario
description: The pods of a lost node turn unready and cannot go, until it is back. After five minutes they are deleted.
cluster: {nodes: 2}
steps:
  - apply: db.yaml
  - assert: get('PodDisruptionBudget', 'db').status.currentHealthy == 2
  - node: {do: lose, pod: db-0}
  - assert: condition(get('Pod', 'db-0'), 'Ready').status == 'False' && get('Pod', 'db-0').status.containerStatuses[0].ready
  - node: recover
  - assert: condition(get('Pod', 'db-0'), 'Ready').status == 'True' && get('PodDisruptionBudget', 'db').status.disruptionsAllowed == 1
  - inject: {name: evicted, match: {pod: db-0}, do: evict}
  - assert: condition(get('Pod', 'db-0'), 'DisruptionTarget').reason == 'EvictionByEvictionAPI'
  - inject: {name: dead, match: {pod: db-1}, do: node-loss, permanent: true}
  - assert: condition(get('Node', get('Pod', 'db-1').spec.nodeName), 'Ready').status == 'Unknown'
  - assert: condition(get('Pod', 'db-1'), 'Ready').status == 'False'
  - advance: 4m
  - assert: "!has(get('Pod', 'db-1').metadata.deletionTimestamp)"
  - advance: 2m
invariants:
  - name: stays-terminating
    eventually: has(get('Pod', 'db-1').metadata.deletionTimestamp)
