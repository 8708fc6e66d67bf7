# Splits an exploration between the pods of an Indexed Job. Each pod runs control
# planes of its own on loopback, and never talks to the cluster that it runs in.
#
# You provide:
#   - the image: unsettle, your controller, its scenarios, and kube-apiserver and
#     kube-controller-manager in /kubernetes;
#   - the claim unsettle-results, which several pods can write to.
# Afterwards, merge with: unsettle report /results/shard-*
apiVersion: batch/v1
kind: Job
metadata:
  name: unsettle-explore
spec:
  completionMode: Indexed
  completions: 3 # also the N of --shard, below
  parallelism: 3
  # A finding is exit 1. It must neither be retried nor stop the other shards.
  backoffLimitPerIndex: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: explore
          image: example.com/my-controller-tests:latest
          command:
            - unsettle
            - explore
            - scenarios/lifecycle.yaml
            - --budget=45m
            - --shard=$(INDEX)/3
            - --out=/results/shard-$(INDEX)
          env:
            - name: INDEX
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            - name: KUBEBUILDER_ASSETS
              value: /kubernetes
          resources:
            requests: {cpu: "2", memory: 6Gi}
            limits: {cpu: "2", memory: 6Gi}
          volumeMounts:
            - {name: results, mountPath: /results}
      volumes:
        - name: results
          persistentVolumeClaim: {claimName: unsettle-results}
