apiVersion: unsettle.dev/v1
kind: Scenario
name: lifecycle
description: With no faults, a Notebook is created, stopped, started, given another port and another image, and deleted.
include: [invariants.yaml]
steps:
  - apply: notebook.yaml
  - assert: get('Notebook', 'test').status.readyReplicas == 1
  - connect: test
  - settle: {}
  - patch: {kind: Notebook, name: test, merge: {metadata: {annotations: {kubeflow-resource-stopped: "2025-01-01T00:00:00Z"}}}}
  - assert: get('Notebook', 'test').status.readyReplicas == 0 && list('Pod').size() == 0
  - settle: {}
  - patch: {kind: Notebook, name: test, merge: {metadata: {annotations: {kubeflow-resource-stopped: null}}}}
  - assert: get('Notebook', 'test').status.readyReplicas == 1
  - settle: {}
  - patch:
      kind: Notebook
      name: test
      merge:
        spec:
          template:
            spec:
              containers:
                - name: test
                  image: ${IMAGE}
                  command: [sh, -c, "cd /tmp; echo ok >index.html; httpd -f -p 8889 & trap 'exit 0' TERM; wait"]
                  ports: [{name: notebook-port, containerPort: 8889, protocol: TCP}]
  - assert: >-
      list('Pod').exists(p, p.spec.containers[0].ports[0].containerPort == 8889 && condition(p, 'Ready').status == 'True') &&
      get('Notebook', 'test').status.readyReplicas == 1
  - connect: test
  - settle: {}
  # A real node cannot pull this one, so it is enough that the pod is replaced.
  - patch: {kind: Notebook, name: test, merge: {spec: {template: {spec: {containers: [{name: test, image: "registry.invalid/next:1"}]}}}}}
  - assert: list('Pod').exists(p, p.spec.containers[0].image == 'registry.invalid/next:1')
  - settle: {}
  - delete: {kind: Notebook, name: test}
  - assert: list('Pod').size() == 0 && list('StatefulSet').size() == 0 && list('Service').size() == 0
