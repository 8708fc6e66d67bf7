apiVersion: kubeflow.org/v1beta1
kind: Workspace
metadata:
  name: test
spec:
  kind: jupyter
  podTemplate:
    options: {imageConfig: v1, podConfig: small}
    volumes: {}
