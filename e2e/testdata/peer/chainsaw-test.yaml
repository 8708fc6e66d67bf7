# scenarios/notebook/create.yaml, for chainsaw.
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: create}
spec:
  steps:
    - try:
        - apply:
            resource:
              apiVersion: kubeflow.org/v1
              kind: Notebook
              metadata: {name: test}
              spec: {template: {spec: {containers: [{name: test, image: "busybox:1.37"}]}}}
        - assert:
            resource:
              apiVersion: kubeflow.org/v1
              kind: Notebook
              metadata: {name: test}
              status: {readyReplicas: 1}
