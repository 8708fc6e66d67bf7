apiVersion: unsettle.dev/v1
kind: Config
controllers:
  - {name: webhooks, command: [../../../bin/deployed], args: [--only-webhooks], deployment: manager}
  - {name: subject, command: [../../../bin/subject], deployment: none}
manifests: [../deployed/config]
