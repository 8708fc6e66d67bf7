apiVersion: unsettle.dev/v1
kind: Scenario
description: Whatever ran before, there is one plain node and one class.
steps:
  - assert: list('Node').map(n, n.metadata.name) == ['fake-node'] && list('StorageClass').map(c, c.metadata.name) == ['standard']
  - assert: size(get('Node', 'fake-node').spec) == 0 && !('disk' in get('Node', 'fake-node').metadata.labels) && size(list('PersistentVolume')) == 0
  - assert: "['arch', 'os', 'hostname'].all(l, 'kubernetes.io/' + l in get('Node', 'fake-node').metadata.labels)"
