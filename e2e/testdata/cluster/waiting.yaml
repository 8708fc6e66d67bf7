apiVersion: unsettle.dev/v1
kind: Scenario
description: A pod waits for each thing that it lacks, says why, and starts when that comes.
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        nodeSelector: {disk: ssd}
        volumes:
          - {name: tls, secret: {secretName: tls, items: [{key: cert, path: cert}]}}
          - {name: extra, configMap: {name: never-made, optional: true}}
        containers:
          - name: web
            image: web
            volumeMounts: [{name: tls, mountPath: /tls}, {name: extra, mountPath: /extra}]
            env: [{name: MODE, valueFrom: {configMapKeyRef: {name: settings, key: mode}}}]
  - assert: condition(get('Pod', 'web'), 'PodScheduled').reason == 'Unschedulable'
  - patch: {kind: Node, name: fake-node, merge: {metadata: {labels: {disk: ssd}}}}
  - assert: >-
      list('Event').exists(e, e.reason == 'FailedMount' && e.message == 'MountVolume.SetUp failed for volume "tls" : secret "tls" not found')
  - apply: {apiVersion: v1, kind: Secret, metadata: {name: tls}}
  - assert: "list('Event').exists(e, e.message.endsWith('references non-existent secret key: cert'))"
  - assert: get('Pod', 'web').status.containerStatuses[0].state.waiting.reason == 'ContainerCreating'
  - patch: {kind: Secret, name: tls, merge: {data: {cert: eA==}}}
  - assert: get('Pod', 'web').status.containerStatuses[0].state.waiting.message == 'configmap "settings" not found'
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}
  - assert: get('Pod', 'web').status.containerStatuses[0].state.waiting.message.startsWith("couldn't find key mode in ConfigMap ")
  - patch: {kind: ConfigMap, name: settings, merge: {data: {mode: fast}}}
  - assert: get('Pod', 'web').status.phase == 'Running' && get('Pod', 'web').status.containerStatuses[0].restartCount == 0
