apiVersion: unsettle.dev/v1
kind: Config
controllers: [{name: subject, command: [../../../bin/subject], isolate: false}]
kubelet: instant
quiet: 200ms
