apiVersion: servicecatalog.k8s.io/v1beta1
kind: ClusterServiceBroker
metadata:
  name: broker
spec:
  url: ${FAKE_broker}
