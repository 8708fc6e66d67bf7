namespace: deployed-system
resources: [manager.yaml, rbac.yaml, webhooks.yaml]
configMapGenerator:
  - {name: settings, literals: [settings.txt=from a ConfigMap]}
