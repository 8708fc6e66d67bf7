apiVersion: unsettle.dev/v1
kind: Config
vars: {KEEP: secret}
controllers:
  - {name: manager, command: [../../../bin/deployed], args: ["--own-certs=${KEEP}"]}
manifests: [../deployed/config, rbac.yaml]
deadline: 10s
