apiVersion: unsettle.dev/v1
kind: Scenario
description: A default class of the scenario's own takes the place of the usual one, and a class that is missing is waited for.
steps:
  - apply:
      - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: early}, spec: {storageClassName: mine, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
  - assert: list('Event').exists(e, e.reason == 'ProvisioningFailed')
  - apply:
      apiVersion: storage.k8s.io/v1
      kind: StorageClass
      metadata: {name: mine, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
      provisioner: example.com/disk
      reclaimPolicy: Retain
  - assert: get('PersistentVolumeClaim', 'early').status.phase == 'Bound' && size(list('StorageClass')) == 1
  - delete: {kind: PersistentVolumeClaim, name: early}
  - assert: list('PersistentVolume').exists(v, v.status.phase == 'Released')
