# As a kustomize base without its overlay: the controller may read, and not write.
apiVersion: v1
kind: ServiceAccount
metadata: {name: site, namespace: default}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: site}
rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: site}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: site}
subjects: [{kind: ServiceAccount, name: site, namespace: default}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: site, namespace: default}
spec:
  selector: {matchLabels: {app: site-operator}}
  template:
    metadata: {labels: {app: site-operator}}
    spec:
      serviceAccountName: site
      containers: [{name: manager, image: site}]
