apiVersion: unsettle.dev/v1
kind: Scenario
name: from-the-ui
description: A Notebook as Kubeflow's web app makes it starts once, and its spec is left as the user wrote it.
include: [invariants.yaml]
steps:
  - apply: {apiVersion: v1, kind: ServiceAccount, metadata: {name: default-editor}} # a Kubeflow profile has one
  - apply:
      apiVersion: kubeflow.org/v1
      kind: Notebook
      metadata:
        name: test
        labels: {app: test}
        annotations: {notebooks.kubeflow.org/server-type: jupyter}
      spec:
        template:
          spec:
            serviceAccountName: default-editor
            tolerations: []
            containers:
              - name: test
                image: ${IMAGE}
                command: [sh, -c, "cd /tmp; echo ok >index.html; httpd -f -p 8888 & trap 'exit 0' TERM; wait"]
                imagePullPolicy: IfNotPresent
                env: []
                resources:
                  requests: {cpu: "0.5", memory: 1.0Gi}
                  limits: {cpu: "0.6", memory: 1.2Gi}
                volumeMounts: [{name: dshm, mountPath: /dev/shm}]
            volumes: [{name: dshm, emptyDir: {medium: Memory}}]
invariants:
  - name: pod-not-restarted
    each: Pod
    always: "!has(self.metadata.deletionTimestamp)"
