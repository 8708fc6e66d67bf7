# Each has the verdict that its label wants.
apiVersion: unsettle.dev/v1
kind: Scenario
name: an-apply-creates
labels: {want: violation}
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: apply}}
invariants:
  - {name: makes-nothing, never: {verb: create, resource: secrets}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: a-fault-on-create-strikes-an-apply
labels: {want: pass}
steps:
  - inject: {name: refused, match: {verb: create, resource: secrets}, do: reject}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: apply}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: a-dry-run-uses-up-no-fault
labels: {want: pass}
steps:
  - inject: {name: refused, match: {verb: create, resource: secrets}, do: reject}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: dry-run-first}}
  - assert: get('Secret', 'child') != null
invariants:
  - {name: no-trial, never: {verb: create, name: trial}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: a-collection-is-its-objects
labels: {want: violation}
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: delete-all}}
invariants:
  - {name: kept, never: {verb: delete, resource: secrets, name: precious}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: a-generated-name-is-a-name
labels: {want: violation}
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: create-generated}}
invariants:
  - {name: none, never: {verb: create, where: request.name.size() == 11}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: a-refused-create-already-exists
labels: {want: pass}
steps:
  - inject: {name: taken, match: {verb: create, resource: secrets}, do: reject, code: 409}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: tell-the-reason}}
  - assert: get('ConfigMap', 'order').data.done == 'AlreadyExists'
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: a-conflict-leaves-the-generation
labels: {want: pass}
steps:
  - apply:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec: {replicas: 0, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}}
  - settle: {}
  - inject: {name: rival, match: {verb: update, resource: deployments}, do: conflict}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: update-deployment}}
invariants:
  - {name: first, each: Deployment, always: self.metadata.generation == 1 && self.status.readyReplicas == 0}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: a-hold-outlasts-the-steps
labels: {want: pass}
steps:
  - inject: {name: slow, match: {verb: create, resource: secrets}, do: hold, for: 2s}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: time-a-write}}
  - await: slow
invariants:
  - {name: slow, eventually: "get('ConfigMap', 'order').data.slow == 'true'"}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: a-delay-outlasts-the-steps
labels: {want: pass}
steps:
  - inject: {name: slow, match: {verb: create, resource: secrets}, do: delay, by: 2s}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: time-a-write}}
  - await: slow
invariants:
  - {name: slow, eventually: "get('ConfigMap', 'order').data.slow == 'true'"}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: a-partition-cuts-new-watches
labels: {want: pass}
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: open-a-watch}}
  - settle: {}
  - chaos:
      apiVersion: chaos-mesh.org/v1alpha1
      kind: NetworkChaos
      metadata: {name: cut}
      spec: {action: partition, mode: all, selector: {labelSelectors: {app: subject}}, externalTargets: [kubernetes.default.svc], duration: 3s}
invariants:
  - {name: slow, eventually: "get('ConfigMap', 'order').data.slow == 'true'"}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: a-closed-watch-resumes
labels: {want: pass}
steps:
  - inject: {name: closed, match: {verb: watch, resource: configmaps}, do: close}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: finish}}
invariants:
  - {name: done, eventually: "get('ConfigMap', 'order').data.done == 'true'"}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: only-states-that-were
labels: {want: pass}
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: hand-over}}
  - assert: {expr: "get('ConfigMap', 'baton') != null || get('Secret', 'baton') != null", for: 2s}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: what-was-there-exists
labels: {want: pass}
steps:
  - assert: get('Namespace', 'default') != null && list('Namespace').exists(n, n.metadata.name == 'kube-system')
  - assert: {resource: {kind: Service, metadata: {name: kubernetes, namespace: default}}}
  - assert: list('Service').size() == 0
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: applied-twice-beside-admission
labels: {want: pass}
steps:
  - apply: pod.yaml
  - settle: {}
  - apply: pod.yaml
  - assert: {resource: pod.yaml}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: a-dropped-patch
labels: {want: inconclusive}
steps:
  - apply:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec: {replicas: 0, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}}
  - settle: {}
  - patch: {kind: Deployment, name: web, merge: {status: {replicas: 9}}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: each-must-be-refused
labels: {want: violation}
steps:
  - apply:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: Not A Name}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: valid}}
    refused: 422
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: a-loop-of-errors
labels: {want: pass}
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: fail-for-ever}}
