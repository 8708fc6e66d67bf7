apiVersion: unsettle.dev/v1
kind: Scenario
name: started-after-cull
description: An idle notebook is culled after an hour. Started again, it gets a new hour (kubeflow/kubeflow issue 6648).
include: [invariants.yaml]
vars: {CULLING: "true"}
ignore:
  - metadata.annotations.notebooks.kubeflow.org/last-activity
  - metadata.annotations.notebooks.kubeflow.org/last_activity_check_timestamp
fakes:
  - name: jupyter
    hosts: ["*.svc.cluster.local"]
    http:
      routes:
        - {name: kernels, path: /notebook/*/api/kernels, reply: {body: []}}
steps:
  - apply: notebook.yaml
  - assert: get('Notebook', 'test').status.readyReplicas == 1
  - advance: 58m
  - assert: "!get('Notebook', 'test').metadata.?annotations['kubeflow-resource-stopped'].hasValue()"
  - advance: 4m
  - assert: get('Notebook', 'test').metadata.?annotations['kubeflow-resource-stopped'].hasValue() && list('Pod').size() == 0
  - settle: {}
  - patch: {kind: Notebook, name: test, merge: {metadata: {annotations: {kubeflow-resource-stopped: null}}}}
  - assert:
      expr: "!get('Notebook', 'test').metadata.?annotations['kubeflow-resource-stopped'].hasValue()"
      for: 5m
