apiVersion: unsettle.dev/v1
kind: Config
vars: {HABITS: none, HOW: ""}
controllers:
  - {name: depot, command: [../../../bin/depot], env: {HABITS: "${HABITS}${HOW}"}, isolate: false}
manifests: [crd.yaml]
