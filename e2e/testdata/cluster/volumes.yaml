apiVersion: unsettle.dev/v1
kind: Scenario
description: A volume grows if its class allows, and one that waits for its first pod is made in that pod's zone.
cluster: {nodes: 2}
steps:
  - apply:
      - {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: late}, provisioner: example.com/disk, volumeBindingMode: WaitForFirstConsumer}
      - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: plain}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
      - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: late}, spec: {storageClassName: late, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
  - assert: get('PersistentVolumeClaim', 'plain').status.phase == 'Bound' && get('PersistentVolumeClaim', 'plain').spec.storageClassName == 'standard'
  - patch: {kind: PersistentVolumeClaim, name: plain, merge: {spec: {resources: {requests: {storage: 2Gi}}}}}
  - assert: condition(get('PersistentVolumeClaim', 'plain'), 'FileSystemResizePending').status == 'True'
  - assert: get('PersistentVolumeClaim', 'late').status.phase == 'Pending' && list('Event').exists(e, e.reason == 'WaitForFirstConsumer')
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: first}
      spec:
        nodeSelector: {topology.kubernetes.io/zone: zone-2}
        containers: [{name: c, image: db}]
        volumes: [{name: a, persistentVolumeClaim: {claimName: plain}}, {name: b, persistentVolumeClaim: {claimName: late}}]
  - assert: get('Pod', 'first').status.phase == 'Running' && get('PersistentVolumeClaim', 'plain').status.capacity.storage == '2Gi'
  - patch: {kind: PersistentVolumeClaim, name: late, merge: {spec: {resources: {requests: {storage: 2Gi}}}}}
    refused: {code: 403, message: must support resize}
  - node: {do: drain, pod: first}
  - apply: {apiVersion: v1, kind: Pod, metadata: {name: second}, spec: {containers: [{name: c, image: db}], volumes: [{name: b, persistentVolumeClaim: {claimName: late}}]}}
  - assert: condition(get('Pod', 'second'), 'PodScheduled').message.contains("1 node(s) didn't match PersistentVolume's node affinity")
invariants:
  - name: runs-once-the-node-is-back
    eventually: get('Pod', 'second').spec.nodeName == 'fake-node-2'
