apiVersion: unsettle.dev/v1
kind: Config
controllers:
  - {name: first, command: [../../../bin/subject, "--kubeconfig=${KUBECONFIG}"], env: {NAME: first}}
  - {name: second, build: ../../subject, args: ["--kubeconfig=${KUBECONFIG}"], env: {NAME: second}}
