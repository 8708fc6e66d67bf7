apiVersion: unsettle.dev/v1
kind: Scenario
deadline: 2s
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {do: finish-after-work}}
invariants:
  - {name: done, each: ConfigMap, when: has(self.data.do), eventually: self.data.done == 'true'}
