apiVersion: unsettle.dev/v1
kind: Scenario
name: foreground-delete
description: A foreground delete removes the children first. The controller must not bring them back (kubeflow/kubeflow issue 6337).
include: [invariants.yaml]
steps:
  - apply: notebook.yaml
  - assert: get('Notebook', 'test').status.readyReplicas == 1
  - settle: {}
  - delete: {kind: Notebook, name: test, propagation: Foreground}
invariants:
  - name: no-children-while-terminating
    each: Notebook
    when: has(self.metadata.deletionTimestamp)
    never: {verb: create, where: "request.resource in ['statefulsets', 'services']"}
