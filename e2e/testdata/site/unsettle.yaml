apiVersion: unsettle.dev/v1
kind: Config
vars: {HABITS: none, HOW: ""}
controllers:
  - {name: site, command: [../../../bin/site], env: {HABITS: "${HABITS}${HOW}"}, isolate: false}
manifests: [crd.yaml]
