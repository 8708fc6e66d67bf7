# unsettle builds the controller, and so can count its statements.
apiVersion: unsettle.dev/v1
kind: Config
controllers:
  - {name: site, build: ../../site, isolate: false}
manifests: [crd.yaml]
