apiVersion: unsettle.dev/v1
kind: Scenario
steps:
  - controller: restart
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {checked: "true"}}, data: {do: finish}}
  - assert: {resource: {kind: ConfigMap, metadata: {name: a}, data: {defaulted: "true", done: "true"}}}
