apiVersion: unsettle.dev/v1
kind: Scenario
name: kept-in-a-secret
steps:
  - inject: {name: refused, match: {webhook: validate.example.com}, do: reject}
  - inject: {name: lost, match: {webhook: late.example.com}, do: lose-reply}
  - inject: {name: slow, match: {webhook: paints.example.com, op: convert}, do: delay, by: 100ms}
  - apply: ../deployed/order.yaml
  - apply: {apiVersion: example.com/v2, kind: Paint, metadata: {name: a}, hue: red}
  - apply: {apiVersion: v1, kind: PodTemplate, metadata: {name: a}, template: {spec: {containers: [{name: a, image: a}]}}}
  - assert: get('Paint', 'a').colour == 'red' && get('ConfigMap', 'order').data.defaulted == 'true'
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: kept-in-files
description: Each start has a new CA.
vars: {KEEP: files}
steps:
  - inject: {name: crash, match: {webhook: late.example.com}, do: crash-before}
  - apply: {apiVersion: v1, kind: PodTemplate, metadata: {name: a}, template: {spec: {containers: [{name: a, image: a}]}}}
  - apply: {apiVersion: example.com/v2, kind: Paint, metadata: {name: a}, hue: red}
  - assert: get('Paint', 'a').colour == 'red'
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: kept-in-memory
vars: {KEEP: memory}
steps:
  - apply: {apiVersion: example.com/v2, kind: Paint, metadata: {name: a}, hue: red}
  - apply: {apiVersion: v1, kind: PodTemplate, metadata: {name: mischief}, template: {spec: {containers: [{name: a, image: a}]}}}
    refused: {message: no mischief}
  - assert: get('Paint', 'a').colour == 'red'
