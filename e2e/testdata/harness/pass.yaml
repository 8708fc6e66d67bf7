# Awkward but sound behaviour, and the steps that the catalogue does not use. All must pass.
apiVersion: unsettle.dev/v1
kind: Scenario
name: polling-is-not-restless
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: poll}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: ignored-heartbeat
ignore: [data.beat]
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: heartbeat}}
  - await: {verb: patch, resource: configmaps, times: 3}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: blind-creates-are-not-stuck
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: create-blindly}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: disabled-no-crash
disable: [no-crash]
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: panic}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: deadline-covers-back-off
deadline: 1s
steps:
  - inject: {name: refused, match: {verb: patch}, do: reject, times: 10} # the next try comes after 2.56 s
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: finish}}
  - await: {fault: refused, times: 10, within: 30s}
invariants:
  - {name: done, eventually: "get('ConfigMap', 'order').data.done == 'true'"}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: faults-wait-to-fire
steps:
  - inject: {name: refused, match: {verb: patch}, do: reject}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: finish}}
invariants:
  - {name: done, eventually: "get('ConfigMap', 'order').data.done == 'true'"}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: refused-step
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: Not A Name}}
    refused: {code: 422, message: metadata.name}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: apply-drops-fields
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: finish, extra: "1"}}
  - assert: {resource: {kind: ConfigMap, metadata: {name: order}, data: {done: "true", extra: "1"}}}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: finish}}
  - assert: {resource: {kind: ConfigMap, metadata: {name: order}, data: {done: "true", extra: null}}, within: 1s}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: orphan-delete
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: create-generated}}
  - assert: get('ConfigMap', 'order').data.done == 'true'
  - delete: {kind: ConfigMap, name: order, propagation: Orphan}
  - assert: get('ConfigMap', 'order') == null
  - assert: {expr: "list('Secret').size() == 1", for: 300ms}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: stopped-controller
steps:
  - controller: stop
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: finish}}
  - assert: {expr: "!has(get('ConfigMap', 'order').data.done)", for: 500ms}
invariants:
  - {name: done, eventually: "get('ConfigMap', 'order').data.done == 'true'"}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: paused-controller-manager
steps:
  - controllerManager: pause
  - apply:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: once}
      spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: busybox}]}}}
  - assert: {expr: "list('Pod').size() == 0", for: 500ms}
  - controllerManager: resume
  - assert: condition(get('Job', 'once'), 'Complete').status == 'True'
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: timed-kubelet
kubelet: {pace: timed, every: 3s}
steps:
  - apply: pod.yaml
  - assert: {expr: "get('Pod', 'web').status.phase == 'Pending'", for: 1s}
  - assert: {expr: "get('Pod', 'web').status.phase == 'Running'", within: 30s}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: pod-faults
kubelet: instant
steps:
  - apply: pod.yaml
  - assert: condition(get('Pod', 'web'), 'Ready').status == 'True'
  - inject: {name: probe, match: {pod: {app: web}}, do: unready}
  - assert: condition(get('Pod', 'web'), 'Ready').status == 'False'
  - heal: probe
  - assert: condition(get('Pod', 'web'), 'Ready').status == 'True'
  - inject: {name: twice, match: {image: busybox, container: main}, do: crash, times: 2}
  - assert: get('Pod', 'web').status.containerStatuses[0].restartCount == 2
  - assert: condition(get('Pod', 'web'), 'Ready').status == 'True'
  - inject: {name: killed, match: {pod: "w*"}, do: kill}
  - assert: get('Pod', 'web') == null
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: crd-in-a-step
steps:
  - apply:
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: {name: widgets.example.com}
      spec:
        group: example.com
        scope: Cluster
        names: {kind: Widget, plural: widgets}
        versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
  - apply: {apiVersion: example.com/v1, kind: Widget, metadata: {name: one}}
  - assert: list('Widget').size() == 1
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: several-processes
config: two-processes.yaml
steps:
  - controller: {do: stop, name: first}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: one}, data: {do: finish, controller: first}}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: two}, data: {do: finish, controller: second}}
  - await: {verb: patch, name: two, controller: second}
  - assert: {expr: "!has(get('ConfigMap', 'one').data.done)", for: 300ms}
invariants:
  - {name: done, each: ConfigMap, eventually: self.data.done == 'true'}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: attach-is-blocked
steps:
  - apply: pod.yaml
  - assert: condition(get('Pod', 'web'), 'Ready').status == 'True'
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: attach}}
  - assert: get('ConfigMap', 'order').data.answer.contains('unsettle blocked this call')
