apiVersion: unsettle.dev/v1
kind: Scenario
description: The real scheduler preempts, and picks the node for a volume that waits for one.
cluster: {scheduler: real, allocatable: {cpu: 1}}
steps:
  - apply:
      - {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 10}
      - {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: late}, provisioner: example.com/disk, volumeBindingMode: WaitForFirstConsumer}
      - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: late}, spec: {storageClassName: late, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
      - apiVersion: v1
        kind: Pod
        metadata: {name: batch}
        spec: {containers: [{name: c, image: c, resources: {requests: {cpu: 1}}}], volumes: [{name: v, persistentVolumeClaim: {claimName: late}}]}
  - assert: get('Pod', 'batch').status.phase == 'Running'
  - apply: {apiVersion: v1, kind: Pod, metadata: {name: urgent}, spec: {priorityClassName: urgent, containers: [{name: c, image: c, resources: {requests: {cpu: 1}}}]}}
  - assert: get('Pod', 'urgent').status.phase == 'Running' && get('Pod', 'batch') == null
