apiVersion: unsettle.dev/v1
kind: Config
vars:
  DEFECT: none
  IMAGE: busybox:1.37
  CULLING: "false"
controllers:
  - name: notebook
    command: [../../bin/controllers, --controllers=notebook, "--defect=${DEFECT}"]
    isolate: false # it opens no port, so runs can go in parallel anywhere
    env: {ENABLE_CULLING: "${CULLING}", CULL_IDLE_TIME: 60, IDLENESS_CHECK_PERIOD: 1} # minutes
manifests: [../../controllers/crds]
deadline: 10s # this controller has no long timers
