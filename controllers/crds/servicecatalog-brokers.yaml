apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterservicebrokers.servicecatalog.k8s.io
  annotations:
    # The API server requires this of any group under k8s.io.
    api-approved.kubernetes.io: unapproved, for tests only
spec:
  group: servicecatalog.k8s.io
  names:
    {kind: ClusterServiceBroker, listKind: ClusterServiceBrokerList, plural: clusterservicebrokers, singular: clusterservicebroker}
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
              type: object
              required: [url]
              properties:
                url: {type: string, pattern: "^https?://"}
                authInfo:
                  type: object
                  properties:
                    basic:
                      type: object
                      required: [secretRef]
                      properties:
                        secretRef:
                          description: A Secret with the keys username and password.
                          type: object
                          required: [namespace, name]
                          properties:
                            namespace: {type: string}
                            name: {type: string}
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
                reconciledGeneration: {type: integer, format: int64}
