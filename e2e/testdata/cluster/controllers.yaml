apiVersion: unsettle.dev/v1
kind: Scenario
description: Kubernetes' own controllers do what operators rely on.
steps:
  - apply:
      - {apiVersion: v1, kind: ResourceQuota, metadata: {name: one}, spec: {hard: {count/services: "1"}}}
      - apiVersion: v1
        kind: Secret
        type: kubernetes.io/service-account-token
        metadata: {name: token, annotations: {kubernetes.io/service-account.name: default}}
      - {apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: web}, spec: {any: field}}
      - apiVersion: batch/v1
        kind: Job
        metadata: {name: once}
        spec: {ttlSecondsAfterFinished: 0, template: {spec: {restartPolicy: Never, containers: [{name: c, image: job}]}}}
      - apiVersion: batch/v1
        kind: CronJob
        metadata: {name: often}
        spec: {schedule: "*/5 * * * *", jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: job}]}}}}}
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRole
        metadata: {name: whole}
        aggregationRule: {clusterRoleSelectors: [{matchLabels: {part-of: whole}}]}
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRole
        metadata: {name: part, labels: {part-of: whole}}
        rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
  - assert: has(get('Secret', 'token').data.token) && get('ConfigMap', 'kube-root-ca.crt') != null
  - assert: get('Job', 'once') == null && size(get('ClusterRole', 'whole').rules) == 1
  - assert: get('ServiceMonitor', 'web').spec.any == 'field' && has(get('ResourceQuota', 'one').status.used)
  - apply: {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: LoadBalancer, selector: {app: web}, ports: [{port: 80}]}}
  - assert: get('Service', 'web').status.loadBalancer.ingress[0].ip != '' && size(list('EndpointSlice').filter(s, s.metadata.name.startsWith('web-'))) == 1
  - apply: {apiVersion: v1, kind: Service, metadata: {name: second}, spec: {ports: [{port: 80}]}}
    refused: 403
  - advance: 6m
  - assert: has(get('CronJob', 'often').status.lastSuccessfulTime)
