# Each case has three nodes of 2 cores: fake-node and fake-node-3 in zone-1, and fake-node-2 in zone-2.
# `nodes` has merge patches, and `placed` the pods that are there first. Each pod is labelled app=x unless it says otherwise.
# `want` is the node, or the start of the refusal.
- name: a selector
  pod: {spec: {nodeSelector: {topology.kubernetes.io/zone: zone-2}}}
  want: fake-node-2
- name: a selector that no node meets
  pod: {spec: {nodeSelector: {disk: none}}}
  want: "0/3 nodes are available: 3 node(s) didn't match Pod's node affinity/selector."
- name: required node affinity
  nodes: {fake-node-3: {metadata: {labels: {cores: "8"}}}}
  pod: {spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: cores, operator: Gt, values: ["4"]}]}]}}}}}
  want: fake-node-3
- name: preferred node affinity
  pod: {spec: {affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 5, preference: {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [fake-node-3]}]}}]}}}}
  want: fake-node-3
- name: a cordon and taints
  nodes: &closed
    fake-node: {spec: {unschedulable: true}}
    fake-node-2: {spec: {taints: [{key: a, effect: NoSchedule}]}}
    fake-node-3: {spec: {taints: [{key: b, value: v, effect: NoExecute}]}}
  want: "0/3 nodes are available: 1 node(s) were unschedulable, 2 node(s) had untolerated taint(s)."
- name: a toleration
  nodes: *closed
  pod: {spec: {tolerations: [{key: b, value: v}]}}
  want: fake-node-3
- name: a cordon that is tolerated
  nodes: *closed
  pod: {spec: {tolerations: [{key: node.kubernetes.io/unschedulable, operator: Exists}]}}
  want: fake-node
- name: taints that are only a wish
  nodes:
    fake-node: {spec: {taints: [{key: a, effect: PreferNoSchedule}]}}
    fake-node-2: {spec: {taints: [{key: a, effect: PreferNoSchedule}]}}
  want: fake-node-3
- name: room that others have taken
  placed:
    - {spec: {nodeName: fake-node, containers: &large [{name: c, image: i, resources: {requests: {cpu: 1500m}}}]}}
    - {spec: {nodeName: fake-node-2, containers: *large}}
    - {spec: {nodeName: fake-node-3, containers: [{name: c, image: i, resources: {requests: {cpu: 500m}}}]}}
  pod: {spec: {containers: *large}}
  want: fake-node-3
- name: a sidecar adds to the requests
  pod: {spec: {containers: *large, initContainers: [{name: s, image: i, restartPolicy: Always, resources: {requests: {cpu: "1"}}}]}}
  want: "0/3 nodes are available: 3 Insufficient cpu."
- name: two shortages
  pod: {spec: {containers: [{name: c, image: i, resources: {limits: {example.com/gpu: "1", memory: 9Ti}}}]}}
  want: "0/3 nodes are available: 3 Insufficient example.com/gpu, 3 Insufficient memory."
- name: a host port
  placed: [{spec: {nodeName: fake-node-2, containers: &port [{name: c, image: i, ports: [{containerPort: 80, hostPort: 80}]}]}}]
  pod: {spec: {containers: *port, nodeSelector: {topology.kubernetes.io/zone: zone-2}}}
  want: "0/3 nodes are available: 1 node(s) didn't have free ports for the requested pod ports, 2 node(s) didn't match Pod's node affinity/selector."
- name: a sidecar's host port
  placed:
    - {spec: {nodeName: fake-node, initContainers: &sidecar [{name: s, image: i, restartPolicy: Always, ports: [{containerPort: 80, hostPort: 80}]}]}}
    - {spec: {nodeName: fake-node-2, containers: *port}}
    - {spec: {nodeName: fake-node-3, initContainers: [{name: once, image: i, ports: [{containerPort: 80, hostPort: 80}]}]}}
  pod: {spec: {initContainers: *sidecar}}
  want: fake-node-3
- name: anti-affinity by zone
  placed: [{spec: {nodeName: fake-node}}]
  pod: {spec: {affinity: &apart {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [&zone {topologyKey: topology.kubernetes.io/zone, labelSelector: &x {matchLabels: {app: x}}}]}}}}
  want: fake-node-2
- name: anti-affinity both ways
  placed: [{spec: {nodeName: fake-node}}, {metadata: {labels: {app: other}}, spec: {nodeName: fake-node-2, affinity: *apart}}]
  pod: {spec: {affinity: *apart}}
  want: "0/3 nodes are available: 1 node(s) didn't satisfy existing pods anti-affinity rules, 2 node(s) didn't match pod anti-affinity rules."
- name: anti-affinity to another namespace
  placed: [{spec: {nodeName: fake-node-2}}]
  pod:
    spec:
      nodeSelector: {topology.kubernetes.io/zone: zone-2}
      affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: *x, namespaceSelector: {matchLabels: {team: other}}}]}}
  want: fake-node-2
- name: preferred anti-affinity
  placed: [{spec: {nodeName: fake-node}}, {metadata: {labels: {app: other}}, spec: {nodeName: fake-node-2}}]
  pod: {spec: {affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, podAffinityTerm: *zone}]}}}}
  want: fake-node-2
- name: affinity
  placed: [{spec: {nodeName: fake-node-2}}]
  pod: {spec: {affinity: &with {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [*zone]}}}}
  want: fake-node-2
- name: affinity to nobody
  pod: {metadata: {labels: {app: other}}, spec: {affinity: *with}}
  want: "0/3 nodes are available: 3 node(s) didn't match pod affinity rules."
- name: the first of its kind
  pod: {spec: {affinity: *with, nodeSelector: {kubernetes.io/hostname: fake-node-3}}}
  want: fake-node-3
- name: spread
  placed: [{spec: {nodeName: fake-node}}, {metadata: {labels: {app: other}}, spec: {nodeName: fake-node-2}}]
  pod: {spec: {topologySpreadConstraints: &spread [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, topologyKey: topology.kubernetes.io/zone, labelSelector: *x}]}}
  want: fake-node-2
- name: spread counts a cordoned zone
  nodes: {fake-node-2: {spec: {unschedulable: true}}}
  placed: [{spec: {nodeName: fake-node}}]
  pod: {spec: {topologySpreadConstraints: *spread}}
  want: "0/3 nodes are available: 1 node(s) were unschedulable, 2 node(s) didn't match pod topology spread constraints."
- name: spread leaves out what the selector does
  placed: [{spec: {nodeName: fake-node}}]
  pod: {spec: {topologySpreadConstraints: *spread, nodeSelector: {kubernetes.io/hostname: fake-node}}}
  want: fake-node
- name: too few domains
  placed: [{spec: {nodeName: fake-node}}, {spec: {nodeName: fake-node-2}}]
  pod: {spec: {topologySpreadConstraints: [{maxSkew: 1, minDomains: 3, whenUnsatisfiable: DoNotSchedule, topologyKey: topology.kubernetes.io/zone, labelSelector: *x}]}}
  want: "0/3 nodes are available: 3 node(s) didn't match pod topology spread constraints."
- name: spread by a label that no node has
  pod: {spec: {topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, topologyKey: rack, labelSelector: *x}]}}
  want: "0/3 nodes are available: 3 node(s) didn't match pod topology spread constraints (missing required label)."
- name: spread that is only a wish
  placed: [{spec: {nodeName: fake-node}}, {metadata: {labels: {app: other}}, spec: {nodeName: fake-node-2}}]
  pod: {spec: {topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, topologyKey: topology.kubernetes.io/zone, labelSelector: *x}]}}
  want: fake-node-2
- name: a missing claim
  pod: {spec: {volumes: &data [{name: data, persistentVolumeClaim: {claimName: data}}]}}
  want: '0/3 nodes are available: persistentvolumeclaim "data" not found.'
- name: a claim that waits for its volume
  claim: {metadata: {name: data}, spec: {storageClassName: "", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
  pod: {spec: {volumes: *data}}
  want: "0/3 nodes are available: pod has unbound immediate PersistentVolumeClaims."
