apiVersion: unsettle.dev/v1
kind: Invariants
invariants:
  - {name: done, each: ConfigMap, eventually: self.data.done == 'true'}
