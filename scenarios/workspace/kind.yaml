# Has the required fields of Kubeflow's CRD both at PR 210 and since. Each
# version prunes those of the other.
apiVersion: kubeflow.org/v1beta1
kind: WorkspaceKind
metadata:
  name: jupyter
spec:
  spawner:
    displayName: Jupyter
    description: A notebook server
    icon: {url: "https://icons.invalid/icon.svg"}
    logo: {url: "https://icons.invalid/logo.svg"}
  podTemplate:
    serviceAccount: {name: default}
    volumeMounts: {home: /home/jovyan}
    ports:
      - {id: web, defaultDisplayName: Web, protocol: HTTP}
    options:
      imageConfig:
        spawner: {default: v1}
        values:
          - id: v1
            spawner: {displayName: Version 1}
            spec:
              image: "${IMAGE}"
              ports: [{id: web, port: 8888, displayName: Web, protocol: HTTP}]
          - id: v2
            spawner: {displayName: Version 2}
            spec:
              image: "${IMAGE}"
              ports: [{id: web, port: 8889, displayName: Web, protocol: HTTP}]
          - id: missing
            spawner: {displayName: Cannot be pulled}
            spec:
              image: registry.invalid/missing:1
              ports: [{id: web, port: 8888, displayName: Web, protocol: HTTP}]
      podConfig:
        spawner: {default: small}
        values:
          - id: small
            spawner: {displayName: Small}
            spec: {resources: {requests: {cpu: 10m, memory: 16Mi}}}
          - id: large
            spawner: {displayName: Large}
            spec: {resources: {requests: {cpu: 20m, memory: 32Mi}}}
