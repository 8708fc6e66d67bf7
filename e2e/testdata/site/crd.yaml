apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: sites.example.com}
spec:
  group: example.com
  names: {kind: Site, plural: sites}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [image]
              properties:
                image: {type: string, minLength: 1}
                replicas: {type: integer, minimum: 0, maximum: 5, default: 1}
                greeting: {type: string}
                env: {type: object, additionalProperties: {type: string}}
                theme: {type: string, description: The name of a ConfigMap with a colour.}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
