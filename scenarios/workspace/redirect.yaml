apiVersion: unsettle.dev/v1
kind: Scenario
name: redirect
description: An administrator redirects the pod option while the pod is starting, and then takes that back.
include: [invariants.yaml]
steps:
  - inject: {name: slow-start, match: {pod: "*"}, do: pending}
  - apply: [kind.yaml, workspace.yaml]
  - await: slow-start
  - patch:
      kind: WorkspaceKind
      name: jupyter
      merge:
        spec:
          podTemplate:
            options:
              podConfig:
                values:
                  - id: small
                    spawner: {displayName: Small}
                    spec: {resources: {requests: {cpu: 10m, memory: 16Mi}}}
                    redirect: {to: large}
                  - id: large
                    spawner: {displayName: Large}
                    spec: {resources: {requests: {cpu: 20m, memory: 32Mi}}}
  - assert:
      resource:
        kind: Workspace
        metadata: {name: test}
        status:
          pendingRestart: true
          podTemplateOptions: {podConfig: {desired: large, redirectChain: [{source: small, target: large}]}}
  - apply: kind.yaml
  - heal: slow-start
