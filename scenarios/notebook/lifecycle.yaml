apiVersion: unsettle.dev/v1
kind: Scenario
name: lifecycle
description: With no faults, a Notebook is created, stopped, started, given another image and deleted.
include: [invariants.yaml]
vars: {NEXT_IMAGE: "busybox:1.38"}
steps:
  - apply: notebook.yaml
  - assert: get('Notebook', 'test').status.readyReplicas == 1
  - settle: {}
  - patch: {kind: Notebook, name: test, merge: {metadata: {annotations: {kubeflow-resource-stopped: "2025-01-01T00:00:00Z"}}}}
  - assert: get('Notebook', 'test').status.readyReplicas == 0 && list('Pod').size() == 0
  - settle: {}
  - patch: {kind: Notebook, name: test, merge: {metadata: {annotations: {kubeflow-resource-stopped: null}}}}
  - assert: get('Notebook', 'test').status.readyReplicas == 1
  - settle: {}
  - patch: {kind: Notebook, name: test, merge: {spec: {template: {spec: {containers: [{name: test, image: "${NEXT_IMAGE}"}]}}}}}
  - assert: >-
      list('Pod').exists(p, p.spec.containers[0].image == '${NEXT_IMAGE}' && condition(p, 'Ready').status == 'True') &&
      get('Notebook', 'test').status.readyReplicas == 1
  - settle: {}
  - delete: {kind: Notebook, name: test}
  - assert: list('Pod').size() == 0 && list('StatefulSet').size() == 0 && list('Service').size() == 0
