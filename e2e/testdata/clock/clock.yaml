# Each has the verdict that its label wants, on one control plane and in this order.
apiVersion: unsettle.dev/v1
kind: Scenario
name: recovers-by-its-timer
labels: {want: pass}
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: finish-after-five-minutes}}
invariants:
  - {name: done, eventually: "get('ConfigMap', 'order').data.done == 'true'"}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: too-slow-for-its-deadline
labels: {want: violation}
deadline: 1m
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: finish-after-five-minutes}}
invariants:
  - {name: done, eventually: "get('ConfigMap', 'order').data.done == 'true'"}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: too-slow-for-within
labels: {want: violation}
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: finish-after-five-minutes}}
  - assert: {expr: "get('ConfigMap', 'order').data.done == 'true'", within: 4m}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: never-recovers
labels: {want: violation}
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: nothing}}
invariants:
  - {name: done, eventually: "get('ConfigMap', 'order').data.done == 'true'"}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: damage-after-an-hour
labels: {want: violation}
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: tick-hourly}}
  - advance: 61m
invariants:
  - {name: untouched, always: "get('ConfigMap', 'order').data.hours == '0'"}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: not-before-its-time
labels: {want: pass}
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: tick-hourly}}
  - advance: 58m
  - assert: {expr: "get('ConfigMap', 'order').data.hours == '0'", for: 1m}
  - advance: 125m
  - assert: {expr: "get('ConfigMap', 'order').data.hours == '3'", within: 1s}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: twenty-failures
labels: {want: pass}
steps:
  - inject: {name: refused, match: {verb: patch}, do: reject, times: 20}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: finish}}
  - await: {fault: refused, times: 20}
invariants:
  - {name: done, eventually: "get('ConfigMap', 'order').data.done == 'true'"}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: a-long-hold
labels: {want: pass}
steps:
  - inject: {name: held, match: {verb: patch}, do: hold, for: 10m}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: finish}}
  - await: held
  - assert: {expr: "!has(get('ConfigMap', 'order').data.done)", for: 9m}
invariants:
  - {name: done, eventually: "get('ConfigMap', 'order').data.done == 'true'"}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: the-cluster-follows
labels: {want: pass}
steps:
  - apply:
      apiVersion: batch/v1
      kind: CronJob
      metadata: {name: rare}
      spec: {schedule: "@every 6h", jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: busybox}]}}}}}
  - advance: 8h
  - assert:
      expr: >-
        timestamp(list('Pod')[0].status.startTime) - timestamp(get('CronJob', 'rare').metadata.creationTimestamp) >= duration('6h') &&
        timestamp(list('Pod')[0].status.startTime) - timestamp(list('Pod')[0].metadata.creationTimestamp) < duration('1m')
      within: 1m
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: the-next-run-starts-afresh
labels: {want: pass}
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: tick-hourly}}
  - assert: {expr: "get('ConfigMap', 'order').data.hours == '0'", within: 5s}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: no-advance-on-the-real-clock
labels: {want: skipped}
clock: real
steps:
  - advance: 1h
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: a-short-advance-on-the-real-clock
labels: {want: pass}
clock: real
steps:
  - advance: 200ms
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: a-crash-loop-backs-off
labels: {want: pass}
steps:
  - inject: {name: crashing, match: {pod: web}, do: crash, times: all, permanent: true}
  - apply: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: web, image: busybox}]}}
  - advance: 1h
  # A real kubelet comes to wait five minutes each time.
  - assert: {expr: "[get('Pod', 'web').status.containerStatuses[0].restartCount].all(n, n >= 10 && n <= 25)", within: 1s}
