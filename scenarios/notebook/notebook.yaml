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
          command: [sh, -c, "cd /tmp; echo ok >index.html; httpd -f -p 8888 & trap 'exit 0' TERM; wait"] # for a real node
