apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: issuer}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [create, delete]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [patch]}
  - {apiGroups: [admissionregistration.k8s.io], resources: ["*"], verbs: [create, delete, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: issuer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: issuer}
subjects: [{kind: ServiceAccount, name: manager, namespace: deployed-system}]
