apiVersion: servicecatalog.k8s.io/v1beta1
kind: ServiceInstance
metadata:
  name: test
spec:
  clusterServiceClassExternalName: db
  clusterServicePlanExternalName: small
  externalID: db-1
