# Each fails by its check, and passes with --set HOW=-legally.
apiVersion: unsettle.dev/v1
kind: Scenario
name: lies
vars: {HABITS: lies}
checks: [status-is-true]
steps:
  - apply: sample.yaml
  - settle: {}
  - inject: {name: no-such-image, match: {image: "server:2"}, do: pull-error, times: all, permanent: true}
  - patch: {kind: Depot, name: main, merge: {spec: {server: {image: "server:2"}}}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: stays-broken
vars: {HABITS: stays-broken}
checks: [follows-spec]
steps:
  - apply: sample.yaml
  - settle: {}
  - inject: {name: no-such-image, match: {image: "server:2"}, do: pull-error, times: all, permanent: true}
  - patch: {kind: Depot, name: main, merge: {spec: {server: {image: "server:2"}}}}
  - settle: {}
  - patch: {kind: Depot, name: main, merge: {spec: {server: {image: "server:1"}}}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: fights-the-autoscaler
vars: {HABITS: fights-the-autoscaler}
checks: [shares-children]
steps:
  - apply: sample.yaml
  - patch: {kind: Depot, name: main, merge: {spec: {autoscaling: true}}}
  - settle: {}
  - scale: {kind: Deployment, name: main, replicas: 3}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: fights-a-webhook
vars: {HABITS: fights-a-webhook}
checks: [shares-children]
admission: [{kind: Deployment, merge: {spec: {template: {metadata: {annotations: {policy: applied}}}}}}]
steps:
  - apply: sample.yaml
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: misses-a-watch
vars: {HABITS: misses-a-watch}
checks: [order-free]
steps:
  - apply: sample.yaml
  - settle: {}
  - patch: {kind: Secret, name: licence, merge: {stringData: {holder: another}}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: rolls-to-scale
vars: {HABITS: rolls-to-scale}
checks: [spares-the-healthy]
steps:
  - apply: sample.yaml
  - settle: {}
  - patch: {kind: Depot, name: main, merge: {spec: {replicas: 3}}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: drops-the-claim
vars: {HABITS: drops-the-claim}
checks: [spares-the-healthy]
steps:
  - apply: sample.yaml
  - settle: {}
  - patch: {kind: Depot, name: main, merge: {spec: {server: {image: "server:2"}}}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: keeps-old-pods
vars: {HABITS: keeps-old-pods}
checks: [pods-are-current]
steps:
  - apply: sample.yaml
  - settle: {}
  - patch: {kind: Depot, name: main, merge: {spec: {logLevel: debug}}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: drops-a-change
vars: {HABITS: drops-a-change}
checks: [follows-spec]
steps:
  - apply: sample.yaml
  - settle: {}
  - patch: {kind: Depot, name: main, merge: {spec: {headless: true}}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: ignores-a-field
vars: {HABITS: ignores-a-field}
checks: [uses-its-fields]
steps:
  - apply: sample.yaml
  - settle: {}
  - patch: {kind: Depot, name: main, merge: {spec: {server: {resources: {limits: {memory: 64Mi}}}}}}
  - settle: {}
  - patch: {kind: Depot, name: main, merge: {spec: {sidecar: {image: "sidecar:2"}}}}
  - settle: {}
  - patch: {kind: Depot, name: main, merge: {spec: {sidecar: {resources: {limits: {memory: 64Mi}}}}}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: waits-in-line
vars: {HABITS: waits-in-line}
checks: [serves-all]
steps:
  - inject: {name: hanging, match: {pod: "*"}, do: pending, times: all, permanent: true}
  - apply: sample.yaml
  - settle: {}
  - apply: {apiVersion: example.com/v1, kind: Depot, metadata: {name: second}, spec: {server: {image: "server:1"}, sidecar: {image: "sidecar:1"}, replicas: 1}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: polls-them-all
vars: {HABITS: polls-them-all}
checks: [scales]
steps:
  - apply: {apiVersion: example.com/v1, kind: Depot, metadata: {name: a}, spec: {server: {image: "server:1"}, sidecar: {image: "sidecar:1"}, replicas: 0}}
  - settle: {}
  - advance: 10m
  - apply:
      - {apiVersion: example.com/v1, kind: Depot, metadata: {name: b}, spec: {server: {image: "server:1"}, sidecar: {image: "sidecar:1"}, replicas: 0}}
      - {apiVersion: example.com/v1, kind: Depot, metadata: {name: c}, spec: {server: {image: "server:1"}, sidecar: {image: "sidecar:1"}, replicas: 0}}
      - {apiVersion: example.com/v1, kind: Depot, metadata: {name: d}, spec: {server: {image: "server:1"}, sidecar: {image: "sidecar:1"}, replicas: 0}}
      - {apiVersion: example.com/v1, kind: Depot, metadata: {name: e}, spec: {server: {image: "server:1"}, sidecar: {image: "sidecar:1"}, replicas: 0}}
      - {apiVersion: example.com/v1, kind: Depot, metadata: {name: f}, spec: {server: {image: "server:1"}, sidecar: {image: "sidecar:1"}, replicas: 0}}
  - settle: {}
  - advance: 10m
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: relabels
checks: [survives-upgrade]
steps:
  - apply: sample.yaml
  - settle: {}
  - upgrade: {build: ../../depot, env: {HABITS: "relabels${HOW}"}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: makes-two
vars: {HABITS: makes-two}
checks: [restores-children]
steps:
  - apply: sample.yaml
  - settle: {}
  - delete: {kind: Service, name: main}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: never-ready
vars: {HABITS: never-ready}
checks: [becomes-healthy]
steps:
  - apply: sample.yaml
