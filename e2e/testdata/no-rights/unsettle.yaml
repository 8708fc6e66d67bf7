apiVersion: unsettle.dev/v1
kind: Config
controllers:
  - {name: site, command: [../../../bin/site], isolate: false}
manifests: [../site/crd.yaml, manager.yaml]
