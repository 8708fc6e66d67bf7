apiVersion: unsettle.dev/v1
kind: Scenario
name: image-corrected
description: The image cannot be pulled, and the user picks another. A StatefulSet does not replace an unready pod by itself (kubernetes issue 67250).
include: [invariants.yaml]
steps:
  - inject: {name: no-such-image, match: {image: "registry.invalid/*"}, do: pull-error, times: all, permanent: true}
  - apply: kind.yaml
  - apply:
      apiVersion: kubeflow.org/v1beta1
      kind: Workspace
      metadata: {name: test}
      spec: {kind: jupyter, podTemplate: {options: {imageConfig: missing, podConfig: small}, volumes: {}}}
  - assert: get('Workspace', 'test').status.state == 'Error'
  - patch: {kind: Workspace, name: test, merge: {spec: {podTemplate: {options: {imageConfig: v1}}}}}
  - assert: get('Workspace', 'test').status.state == 'Running'
