apiVersion: unsettle.dev/v1
kind: Scenario
description: The primary's node is lost. A replica takes over, and the old primary follows it when it is back.
steps:
  - apply: database.yaml
  - assert: condition(get('Database', 'shop'), 'Ready').status == 'True' && get('Pod', 'shop-0').metadata.labels.role == 'primary'
  - node: {do: lose, pod: shop-0}
  - assert: get('Pod', 'shop-1').metadata.labels.role == 'primary'
  - node: recover
invariants:
  - name: one-primary
    eventually: fakes.db.pods.size() == 3 && fakes.db.pods.filter(p, p.state.role == 'primary').size() == 1
