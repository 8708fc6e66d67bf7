apiVersion: unsettle.dev/v1
kind: Scenario
description: A pod outside the run's namespace needs no image either.
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web, namespace: default}
      spec: {containers: [{name: web, image: example.invalid/web:1}]}
  - assert: condition(get('Pod', 'default/web'), 'Ready').status == 'True'
