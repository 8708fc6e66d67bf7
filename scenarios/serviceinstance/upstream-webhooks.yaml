# Upstream's mutating webhooks add the finalizer and resolve a changed plan. Its validating
# ones are left out: they refuse an edit in flight, which these scenarios make.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: service-catalog}
webhooks:
  - name: serviceinstances.servicecatalog.k8s.io
    clientConfig: {service: {namespace: default, name: webhook, path: /mutating-serviceinstances}}
    rules: [{apiGroups: [servicecatalog.k8s.io], apiVersions: [v1beta1], resources: [serviceinstances], operations: [CREATE, UPDATE]}]
    admissionReviewVersions: [v1beta1]
    sideEffects: None
  - name: clusterservicebrokers.servicecatalog.k8s.io
    clientConfig: {service: {namespace: default, name: webhook, path: /mutating-clusterservicebrokers}}
    rules: [{apiGroups: [servicecatalog.k8s.io], apiVersions: [v1beta1], resources: [clusterservicebrokers], operations: [CREATE, UPDATE]}]
    admissionReviewVersions: [v1beta1]
    sideEffects: None
  - name: clusterserviceclasses.servicecatalog.k8s.io
    clientConfig: {service: {namespace: default, name: webhook, path: /mutating-clusterserviceclasses}}
    rules: [{apiGroups: [servicecatalog.k8s.io], apiVersions: [v1beta1], resources: [clusterserviceclasses], operations: [CREATE, UPDATE]}]
    admissionReviewVersions: [v1beta1]
    sideEffects: None
  - name: clusterserviceplans.servicecatalog.k8s.io
    clientConfig: {service: {namespace: default, name: webhook, path: /mutating-clusterserviceplans}}
    rules: [{apiGroups: [servicecatalog.k8s.io], apiVersions: [v1beta1], resources: [clusterserviceplans], operations: [CREATE, UPDATE]}]
    admissionReviewVersions: [v1beta1]
    sideEffects: None
