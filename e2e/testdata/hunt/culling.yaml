# The sample, with the setting and the fake that culling needs.
apiVersion: unsettle.dev/v1
kind: Scenario
config: ../../../scenarios/notebook/unsettle.yaml
vars: {CULLING: "true"}
ignore: [metadata.annotations.notebooks.kubeflow.org/last-activity]
fakes:
  - name: jupyter
    hosts: ["*.svc.cluster.local"]
    http:
      routes:
        - name: kernels
          path: /notebook/*/api/kernels
          reply: {body: [{id: a, execution_state: busy, last_activity: "2020-01-01T00:00:00Z"}]}
steps:
  - apply: ../../../scenarios/notebook/notebook.yaml
