# Sound controllers that are hard to judge.
apiVersion: unsettle.dev/v1
kind: Scenario
name: long-back-off
vars: {BACK_OFF: 3s}
include: [done.yaml]
steps:
  - inject: {name: refused, match: {verb: patch}, do: reject, times: 2}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {do: finish}}
  - await: {fault: refused, times: 2}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: periodic-requeue
include: [done.yaml]
steps:
  - inject: {name: lost, match: {verb: patch}, do: lose-reply, skip: 1}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {do: finish-again-and-again}}
  - await: lost
  - settle: {}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: heartbeat
ignore: [data.beat]
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {do: heartbeat}}
  - settle: {}
  - controller: restart
  - settle: {}
invariants:
  - {name: beats, each: ConfigMap, eventually: has(self.data.beat)}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: slow-start
vars: {START_AFTER: 3s, WATCH_AFTER: 6s}
include: [done.yaml]
steps:
  - inject: {name: crash, match: {verb: patch}, do: crash-before}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {do: finish}}
  - await: crash
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: a-hundred-workers
vars: {WORKERS: "100"}
include: [done.yaml]
steps:
  - inject: {name: held, match: {verb: patch}, do: hold, times: all, then: reject}
  - apply:
      - &order {apiVersion: v1, kind: ConfigMap, metadata: {generateName: a-}, data: {do: finish}}
      - [*order, *order, *order, *order, *order, *order, *order, *order, *order]
      - &ten [*order, *order, *order, *order, *order, *order, *order, *order, *order, *order]
      - [*ten, *ten, *ten, *ten, *ten, *ten, *ten, *ten]
  - await: {fault: held, times: 100}
  - heal: held
