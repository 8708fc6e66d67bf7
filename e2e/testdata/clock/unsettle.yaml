apiVersion: unsettle.dev/v1
kind: Config
controllers:
  - {name: subject, command: [../../../bin/subject], isolate: false}
