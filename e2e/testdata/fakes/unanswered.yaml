# The spec adds the lines that this run's note prints, and runs it again.
apiVersion: unsettle.dev/v1
kind: Scenario
name: unanswered
steps:
  - apply: web.yaml
  - assert: condition(get('Pod', 'web'), 'Ready').status == 'True'
  - apply:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: order}
      data:
        do: call
        a: spdy test [ -d "/data/${NAMESPACE}" ]?
        b: log?
        c: get http://web.${NAMESPACE}/health?
        d: get https://api.cloud.invalid/v1/zones?
  - assert: get('ConfigMap', 'order').data.size() == 9
