apiVersion: unsettle.dev/v1
kind: Config
controllers:
  - {name: site, command: [../../../bin/site], env: {HABITS: none}, isolate: false}
manifests: [../site/crd.yaml]
