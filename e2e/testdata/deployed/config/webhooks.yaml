apiVersion: v1
kind: Service
metadata: {name: webhooks}
spec:
  selector: {control-plane: controller-manager}
  ports: [{port: 443, targetPort: webhooks}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: default}
webhooks:
  - name: default.example.com
    clientConfig: {service: {name: webhooks, namespace: deployed-system, path: /default}}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]
    objectSelector: {matchLabels: {checked: "true"}}
    failurePolicy: Ignore
    admissionReviewVersions: [v1]
    sideEffects: None
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: validate}
webhooks:
  - name: validate.example.com
    clientConfig: {service: {name: webhooks, namespace: deployed-system, path: /validate}}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: ["*"]}]
    objectSelector: {matchLabels: {checked: "true"}}
    admissionReviewVersions: [v1]
    sideEffects: None
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: paints.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Paint, plural: paints}
  conversion:
    strategy: Webhook
    webhook:
      clientConfig: {service: {name: webhooks, namespace: deployed-system, path: /convert}}
      conversionReviewVersions: [v1]
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {colour: {type: string}}}}}
    - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, properties: {hue: {type: string}}}}}
