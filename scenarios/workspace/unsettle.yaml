apiVersion: unsettle.dev/v1
kind: Config
vars:
  DEFECT: none
  IMAGE: busybox:1.37
controllers:
  - name: workspace
    command: [../../bin/controllers, --controllers=workspace, "--defect=${DEFECT}"]
    isolate: false # it opens no port, so runs can go in parallel anywhere
manifests: [../../controllers/crds]
deadline: 10s # this controller has no long timers
