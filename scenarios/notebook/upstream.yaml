# Runs these scenarios on a build of Kubeflow's own notebook-controller:
#   unsettle run scenarios/notebook --config scenarios/notebook/upstream.yaml --set BIN=... --set CRDS=...
apiVersion: unsettle.dev/v1
kind: Config
vars:
  BIN: # the manager binary
  CRDS: # its config/crd folder, or a file with the CRD
  IMAGE: busybox:1.37
  CULLING: "false"
  # Builds with no probe listener, such as v1.3, refuse this flag. Give them --set PROBES=--
  PROBES: --probe-addr=127.0.0.1:${PORT_probes}
controllers:
  - name: notebook
    command: ["${BIN}", --metrics-addr=0, "${PROBES}"]
    # Both spellings of the culling settings, in whole minutes.
    env: {ENABLE_CULLING: "${CULLING}", CULL_IDLE_TIME: 60, IDLE_TIME: 60, IDLENESS_CHECK_PERIOD: 1, CULLING_CHECK_PERIOD: 1}
manifests: ["${CRDS}"]
fakes:
  # Some builds poll the notebook's Service even with culling off. This points
  # HTTP_PROXY at loopback, so that those calls go nowhere else.
  - name: jupyter
    hosts: ["*"]
    http:
      routes:
        - {name: api, path: "/notebook/*", reply: {code: 503}}
