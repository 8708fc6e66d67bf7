apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: notebooks.kubeflow.org
spec:
  group: kubeflow.org
  names: {kind: Notebook, listKind: NotebookList, plural: notebooks, singular: notebook}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: &schema
        openAPIV3Schema:
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: self.metadata.name.matches('^[a-z][-a-z0-9]{0,51}$')
              message: the name must suit a Service and a StatefulSet, with at most 52 characters
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [template]
              properties:
                template:
                  type: object
                  required: [spec]
                  properties:
                    spec:
                      description: A pod spec. Its first container is the notebook server.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      required: [containers]
                      properties:
                        containers:
                          type: array
                          minItems: 1
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            required: [name, image]
                            properties:
                              name: {type: string}
                              image: {type: string}
            status:
              type: object
              # The null-conditions defect depends on conditions being required.
              required: [conditions, containerState, readyReplicas]
              properties:
                conditions:
                  type: array
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      lastProbeTime: {type: string, format: date-time}
                      lastTransitionTime: {type: string, format: date-time}
                readyReplicas: {type: integer, format: int32}
                containerState:
                  type: object
                  properties:
                    waiting:
                      type: object
                      properties:
                        reason: {type: string}
                        message: {type: string}
                    running:
                      type: object
                      properties:
                        startedAt: {type: string, format: date-time}
                    terminated:
                      type: object
                      required: [exitCode]
                      properties:
                        exitCode: {type: integer, format: int32}
                        signal: {type: integer, format: int32}
                        reason: {type: string}
                        message: {type: string}
                        containerID: {type: string}
                        startedAt: {type: string, format: date-time}
                        finishedAt: {type: string, format: date-time}
    - name: v1beta1
      served: true
      storage: false
      subresources: {status: {}}
      schema: *schema
