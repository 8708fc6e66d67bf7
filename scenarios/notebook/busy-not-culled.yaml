apiVersion: unsettle.dev/v1
kind: Scenario
name: busy-not-culled
description: A notebook that is too busy to answer its kernel probe must not be culled (kubeflow/kubeflow issue 7160). An idle one must.
include: [invariants.yaml]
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
  - apply: notebook.yaml
  - await: {fake: jupyter, op: kernels}
  - inject: {name: overloaded, match: {fake: jupyter, op: kernels}, do: reject, code: 503, times: all}
  - advance: 70m # past the idle time
  - assert: "!get('Notebook', 'test').metadata.?annotations['kubeflow-resource-stopped'].hasValue()"
  - fake:
      name: jupyter
      route: kernels
      reply: {body: [{id: a, execution_state: idle, last_activity: "2020-01-01T00:00:00Z"}]}
  - heal: overloaded
  - advance: 2m # to the next probe
  - assert: get('Notebook', 'test').metadata.?annotations['kubeflow-resource-stopped'].hasValue()
invariants:
  - name: culled-only-when-idle
    each: Notebook
    when: self.metadata.?annotations['kubeflow-resource-stopped'].hasValue()
    always: fakes.jupyter.calls.exists(c, c.code == 200 && c.reply[0].execution_state == 'idle')
