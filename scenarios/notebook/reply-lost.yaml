apiVersion: unsettle.dev/v1
kind: Scenario
name: reply-lost
description: The first write of each sort is applied, but the controller is told that it failed.
include: [invariants.yaml]
steps:
  - inject: {name: statefulset, match: {verb: create, resource: statefulsets}, do: lose-reply, code: 504}
  - inject: {name: service, match: {verb: create, resource: services}, do: lose-reply, reset: true}
  - inject: {name: status, match: {verb: write, resource: notebooks/status}, do: lose-reply}
  - apply: notebook.yaml
  - await: status
invariants:
  - name: one-of-each-child
    each: Notebook
    eventually: owned(self, 'StatefulSet').size() == 1 && owned(self, 'Service').size() == 1
