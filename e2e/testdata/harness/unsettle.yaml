apiVersion: unsettle.dev/v1
kind: Config
vars: {FAIL_AT_START: ""} # such as: no licence
controllers:
  - name: subject
    command: [../../../bin/subject]
    isolate: false
    env: {FAIL_AT_START: "${FAIL_AT_START}", CLOUD: "http://cloud.example"}
manifests: [installed.yaml]
fakes:
  - name: cloud
    hosts: [cloud.example]
    http:
      collections: [{name: volumes, path: /volumes, lag: 2}]
deadline: 4s
