apiVersion: unsettle.dev/v1
kind: Config
controllers: [{name: subject, command: [../../../bin/subject], isolate: false}]
standIns: [monitoring.coreos.com/v1/ServiceMonitor]
kubelet: instant
quiet: 200ms
