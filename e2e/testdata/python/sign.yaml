apiVersion: unsettle.dev/v1
kind: Scenario
steps:
  - inject: {name: refused, match: {verb: patch}, do: reject}
  - inject: {name: crash, match: {verb: patch}, do: crash-before}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: letter}, data: {do: sign}}
invariants:
  - {name: signed, each: ConfigMap, eventually: self.data.by == 'Python'}
