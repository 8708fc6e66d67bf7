apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: rooms.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Room, plural: rooms}
  versions:
    - {name: v1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: lodge-operator, namespace: lodge}
spec:
  selector: {matchLabels: {app: lodge}}
  template:
    metadata: {labels: {app: lodge}}
    spec:
      containers:
        - name: lodge
          image: lodge
          args: [--quiet]
          env:
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: A_NAMESPACE_TO_WATCH, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
