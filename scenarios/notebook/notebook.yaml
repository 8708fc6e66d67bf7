apiVersion: kubeflow.org/v1
kind: Notebook
metadata:
  name: test
spec:
  template:
    spec:
      containers:
        - name: test # the controller reports on the container that has the Notebook's name
          image: ${IMAGE}
