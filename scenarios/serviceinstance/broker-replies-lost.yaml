apiVersion: unsettle.dev/v1
kind: Scenario
name: broker-replies-lost
description: Chaos Mesh's HTTPChaos turns the broker's answer to a provision into a 500. The orphan must be deleted, and the next attempt must succeed.
include: [invariants.yaml]
steps:
  - chaos:
      apiVersion: chaos-mesh.org/v1alpha1
      kind: HTTPChaos
      metadata: {name: lost}
      spec:
        mode: all
        selector: {labelSelectors: {app: broker}}
        target: Response
        port: 80
        method: PUT
        path: /v2/service_instances/*
        replace: {code: 500}
  - apply: [broker.yaml, instance.yaml]
  - await: {fake: broker, op: deprovision}
  - heal: lost
  - assert: condition(get('ServiceInstance', 'test'), 'Ready').status == 'True'
