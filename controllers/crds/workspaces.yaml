apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workspaces.kubeflow.org
spec:
  group: kubeflow.org
  names: {kind: Workspace, listKind: WorkspaceList, plural: workspaces, singular: workspace}
  scope: Namespaced
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: State, type: string, jsonPath: .status.state}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: Fields of Kubeflow's that are not listed here are kept and have no effect.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              required: [kind, podTemplate]
              properties:
                kind:
                  type: string
                  minLength: 1
                  x-kubernetes-validations:
                    - {rule: self == oldSelf, message: a Workspace cannot change its kind}
                paused: {type: boolean, default: false}
                podTemplate:
                  type: object
                  required: [options, volumes]
                  properties:
                    podMetadata:
                      type: object
                      properties:
                        labels: {type: object, additionalProperties: {type: string}}
                        annotations: {type: object, additionalProperties: {type: string}}
                    options:
                      type: object
                      required: [imageConfig, podConfig]
                      properties:
                        imageConfig: {type: string}
                        podConfig: {type: string}
                    volumes:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        home: {type: string}
                        data:
                          type: array
                          x-kubernetes-list-type: map
                          x-kubernetes-list-map-keys: [mountPath]
                          items:
                            type: object
                            required: [mountPath, pvcName]
                            properties:
                              mountPath: {type: string}
                              pvcName: {type: string}
                              readOnly: {type: boolean, default: false}
            status:
              type: object
              required: [activity, pauseTime, pendingRestart, podTemplateOptions, podTemplatePod, state, stateMessage]
              properties:
                state:
                  type: string
                  default: Unknown
                  enum: [Pending, Running, Terminating, Paused, Error, Unknown]
                stateMessage: {type: string, default: ""}
                pauseTime: {type: integer, format: int64, default: 0}
                pendingRestart: {type: boolean, default: false}
                activity:
                  description: Always zero, as the controller runs no activity probe.
                  type: object
                  default: {lastActivity: 0, lastUpdate: 0}
                  required: [lastActivity, lastUpdate]
                  properties:
                    lastActivity: {type: integer, format: int64, default: 0}
                    lastUpdate: {type: integer, format: int64, default: 0}
                podTemplateOptions:
                  type: object
                  required: [imageConfig, podConfig]
                  properties:
                    imageConfig: &option
                      type: object
                      properties:
                        desired: {type: string}
                        redirectChain:
                          type: array
                          items:
                            type: object
                            required: [source, target]
                            properties:
                              source: {type: string}
                              target: {type: string}
                    podConfig: *option
                podTemplatePod:
                  type: object
                  required: [name, nodeName]
                  properties:
                    name: {type: string}
                    nodeName: {type: string}
                    containers: &containers
                      type: array
                      items:
                        type: object
                        required: [name]
                        properties:
                          name: {type: string}
                    initContainers: *containers
