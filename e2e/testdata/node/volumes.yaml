apiVersion: unsettle.dev/v1
kind: Scenario
description: A free volume is Available, and goes only to a claim that it fits. An unused class can be deleted.
steps:
  - apply:
      - {apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {capacity: {storage: 2Gi}, accessModes: [ReadWriteOnce], local: {path: /disk}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: Exists}]}]}}}}
      - {apiVersion: storage.k8s.io/v1, kind: VolumeAttributesClass, metadata: {name: gold}, driverName: example.com, parameters: {tier: gold}}
  - assert: get('PersistentVolume', 'disk').status.phase == 'Available'
  - apply: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: large}, spec: {volumeName: disk, storageClassName: "", accessModes: [ReadWriteOnce], resources: {requests: {storage: 3Gi}}}}
  - assert: list('Event').exists(e, e.reason == 'VolumeMismatch')
  - apply: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: small}, spec: {volumeName: disk, storageClassName: "", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
  - assert: get('PersistentVolumeClaim', 'small').status.phase == 'Bound'
  - delete: {kind: PersistentVolumeClaim, name: large}
  - delete: {kind: PersistentVolumeClaim, name: small}
  - assert: get('PersistentVolume', 'disk').status.phase == 'Released'
  - patch: {kind: PersistentVolume, name: disk, merge: {spec: {claimRef: null}}}
  - assert: get('PersistentVolume', 'disk').status.phase == 'Available'
  - delete: {kind: VolumeAttributesClass, name: gold}
  - assert: get('VolumeAttributesClass', 'gold') == null
