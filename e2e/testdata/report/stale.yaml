apiVersion: unsettle.dev/v1
kind: Scenario
description: The controller goes on beating, as it is not shown the order to stop.
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: heartbeat}}
  - assert: has(get('ConfigMap', 'order').data.beat)
  - inject: {name: blind, match: {verb: watch, resource: configmaps, where: request.object.data.do == 'rest'}, do: hold}
  - patch: {kind: ConfigMap, name: order, merge: {data: {do: rest}}}
  - await: blind
  - assert: {expr: "get('ConfigMap', 'order').data.do == 'rest'", for: 2s}
invariants:
  - {name: rests, each: ConfigMap, when: self.metadata.name == 'order' && self.data.do == 'rest', never: {verb: patch, resource: configmaps}}
