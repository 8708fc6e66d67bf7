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
# A WorkspaceKind names no command, and busybox's own would exit at once on a real node.
defaultCommand: [sh, -c, "cd /tmp; echo ok >index.html; httpd -f -p 8888 & httpd -f -p 8889 & trap 'exit 0' TERM; wait"]
deadline: 10s # this controller has no long timers
