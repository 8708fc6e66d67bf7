# These pass with and without private namespaces.
apiVersion: unsettle.dev/v1
kind: Scenario
name: as-its-deployment-says
steps:
  - apply: order.yaml
  - assert:
      resource: {kind: ConfigMap, data: {greeting: hello, settings: from a ConfigMap, pod: deployed-system/manager, defaulted: "true"}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: selectors-and-failure-policies
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {checked: "true"}}, data: {do: mischief}}
    refused: {message: no mischief}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: unchecked}, data: {do: mischief}}
  - controller: stop
  - apply: order.yaml
    refused: {code: 500, message: validate.example.com}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: the-user-waits-for-a-crashed-webhook
steps:
  - inject: {name: crash, match: {verb: patch}, do: crash-after, for: 1s}
  - apply: order.yaml
  - await: crash
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: next, labels: {checked: "true"}}, data: {do: describe}}
  # Well within the 15 s for which the dead process took its lease.
  - assert: {resource: {kind: ConfigMap, metadata: {name: next}, data: {defaulted: "true", done: "true"}}, within: 8s}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: conversion
steps:
  - apply: {apiVersion: example.com/v2, kind: Paint, metadata: {name: a}, hue: red}
  - controller: restart
  - apply: {apiVersion: example.com/v2, kind: Paint, metadata: {name: a}, hue: blue}
  - assert: get('Paint', 'a').colour == 'blue'
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: upgrade
steps:
  - upgrade: {command: [../../../bin/deployed], args: [--greeting, good day]}
  - apply: order.yaml
  - assert: get('ConfigMap', 'order').data.greeting == 'good day'
