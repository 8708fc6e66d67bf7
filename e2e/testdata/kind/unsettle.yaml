apiVersion: unsettle.dev/v1
kind: Config
controllers: [{name: notebook, command: [../../../bin/controllers, --controllers=notebook], isolate: false}]
manifests: [../../../controllers/crds]
cluster: {nodes: 2}
