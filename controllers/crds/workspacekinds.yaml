apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workspacekinds.kubeflow.org
spec:
  group: kubeflow.org
  names: {kind: WorkspaceKind, listKind: WorkspaceKindList, plural: workspacekinds, singular: workspacekind}
  scope: Cluster
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: Fields of Kubeflow's that are not listed here are kept unchecked.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              required: [podTemplate]
              properties:
                podTemplate:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  required: [options, volumeMounts]
                  properties:
                    volumeMounts:
                      type: object
                      required: [home]
                      properties:
                        home: {type: string}
                    options:
                      type: object
                      required: [imageConfig, podConfig]
                      properties:
                        imageConfig:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          required: [values]
                          properties:
                            values:
                              type: array
                              minItems: 1
                              x-kubernetes-list-type: map
                              x-kubernetes-list-map-keys: [id]
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                                required: [id, spec]
                                properties:
                                  id: {type: string}
                                  redirect: &redirect
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                    required: [to]
                                    properties:
                                      to: {type: string}
                                  spec:
                                    type: object
                                    required: [image, ports]
                                    properties:
                                      image: {type: string}
                                      imagePullPolicy:
                                        type: string
                                        default: IfNotPresent
                                        enum: [Always, IfNotPresent, Never]
                                      ports:
                                        type: array
                                        minItems: 1
                                        x-kubernetes-list-type: map
                                        x-kubernetes-list-map-keys: [id]
                                        items:
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                          required: [id, port]
                                          properties:
                                            id: {type: string}
                                            port: {type: integer, format: int32, minimum: 1, maximum: 65535}
                        podConfig:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          required: [values]
                          properties:
                            values:
                              type: array
                              minItems: 1
                              x-kubernetes-list-type: map
                              x-kubernetes-list-map-keys: [id]
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                                required: [id, spec]
                                properties:
                                  id: {type: string}
                                  redirect: *redirect
                                  spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status:
              type: object
              required: [podTemplateOptions, workspaces]
              properties:
                workspaces: {type: integer, format: int32, default: 0}
                podTemplateOptions:
                  type: object
                  required: [imageConfig, podConfig]
                  properties:
                    imageConfig: &counts
                      type: array
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys: [id]
                      items:
                        type: object
                        required: [id, workspaces]
                        properties:
                          id: {type: string}
                          workspaces: {type: integer, format: int32}
                    podConfig: *counts
