# One node, which is also what --cluster kind makes with no --kind-config.
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
nodes:
  - role: control-plane
