apiVersion: unsettle.dev/v1
kind: Scenario
labels: {example.com/speed: fast}
steps:
  - inject: {name: crash, match: {verb: update}, do: crash-before}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
invariants:
  - {name: labelled, each: ConfigMap, eventually: self.metadata.labels.seen == 'true'}
