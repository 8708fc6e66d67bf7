apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: serviceinstances.servicecatalog.k8s.io
  annotations:
    # The API server requires this of any group under k8s.io.
    api-approved.kubernetes.io: unapproved, for tests only
spec:
  group: servicecatalog.k8s.io
  names: {kind: ServiceInstance, listKind: ServiceInstanceList, plural: serviceinstances, singular: serviceinstance}
  scope: Namespaced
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
              type: object
              required: [clusterServiceClassExternalName, clusterServicePlanExternalName]
              # Changing either would lose track of what the broker holds.
              x-kubernetes-validations:
                - rule: self.clusterServiceClassExternalName == oldSelf.clusterServiceClassExternalName
                  message: clusterServiceClassExternalName is immutable
                - rule: "!has(oldSelf.externalID) || (has(self.externalID) && self.externalID == oldSelf.externalID)"
                  message: externalID is immutable once set
              properties:
                clusterServiceClassExternalName: {type: string, minLength: 1, maxLength: 255}
                clusterServicePlanExternalName: {type: string, minLength: 1, maxLength: 255}
                # Upstream's controller fills these in and relies on them. Ours has no use for them.
                clusterServiceClassRef: {type: object, properties: {name: {type: string}}}
                clusterServicePlanRef: {type: object, properties: {name: {type: string}}}
                externalID: {type: string, minLength: 1, maxLength: 255}
                parameters: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status:
              type: object
              properties:
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
                currentOperation: {type: string, enum: ["", Provision, Update, Deprovision]}
                operationStartTime: {type: string, format: date-time}
                asyncOpInProgress: {type: boolean}
                lastOperation: {type: string}
                orphanMitigationInProgress: {type: boolean}
                inProgressProperties: &properties
                  type: object
                  properties:
                    clusterServicePlanExternalName: {type: string}
                    clusterServicePlanExternalID: {type: string}
                    parameters: {type: object, x-kubernetes-preserve-unknown-fields: true}
                externalProperties: *properties
                provisionStatus: {type: string, enum: ["", Provisioned, NotProvisioned]}
                deprovisionStatus: {type: string, enum: ["", NotRequired, Required, Succeeded, Failed]}
                observedGeneration: {type: integer, format: int64}
                reconciledGeneration: {type: integer, format: int64}
