# Runs these scenarios on a build of Kubeflow's own Workspace controller:
#   unsettle run scenarios/workspace --config scenarios/workspace/upstream.yaml --set BIN=... --set CRDS=...
apiVersion: unsettle.dev/v1
kind: Config
vars:
  BIN: # the manager binary
  CRDS: # the folder with its two CRDs
  # To run it with its webhooks and its own RBAC, set this to true and CRDS to its whole kustomization.
  WEBHOOKS: "false"
  IMAGE: busybox:1.37
controllers:
  - name: workspace
    command: ["${BIN}", --metrics-bind-address=0, --health-probe-bind-address=0]
    env: {ENABLE_WEBHOOKS: "${WEBHOOKS}"}
manifests: ["${CRDS}"]
defaultCommand: [sh, -c, "cd /tmp; echo ok >index.html; httpd -f -p 8888 & httpd -f -p 8889 & trap 'exit 0' TERM; wait"]
fakes:
  # Activity probes go to pod addresses. This points HTTP_PROXY at loopback.
  - {name: pods, hosts: ["*"], http: {}}
