apiVersion: unsettle.dev/v1
kind: Scenario
vars: {PRINT: first-password}
steps:
  - apply:
      apiVersion: v1
      kind: Secret
      metadata:
        name: login
        annotations:
          kubectl.kubernetes.io/last-applied-configuration: '{"apiVersion":"v1","kind":"Secret","stringData":{"key":"applied-password"}}'
      stringData: {key: first-password}
  - assert: get('Secret', 'login').data.key == 'Zmlyc3QtcGFzc3dvcmQ='
  - patch: {kind: Secret, name: login, merge: {stringData: {key: second-password}}}
invariants:
  - {name: never-rotated, each: Secret, always: self.data.key == oldSelf.data.key}
