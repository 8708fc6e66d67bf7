apiVersion: unsettle.dev/v1
kind: Scenario
config: wrapped.yaml
steps:
  - advance: 1h
---
apiVersion: unsettle.dev/v1
kind: Config
controllers:
  - {name: subject, command: [sh, -c, exec ../../../bin/subject], isolate: false}
