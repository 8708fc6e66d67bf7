apiVersion: unsettle.dev/v1
kind: Config
vars: {REPLICAS: 1, LEASE: 15s, CLINGS: false, WATCH: ""}
controllers:
  - name: manager
    command: [../../../bin/deployed]
    args: ["--lease=${LEASE}", "--clings=${CLINGS}"]
    env: {WATCH_NAMESPACE: "${WATCH}"}
    replicas: ${REPLICAS}
manifests: [config]
deadline: 10s
