# One scenario for each way in which a provision can end. lifecycle.yaml has 201, and async-lifecycle.yaml 202.
apiVersion: unsettle.dev/v1
kind: Scenario
name: put-200
description: 200 is a success.
include: [invariants.yaml]
steps:
  - inject: {name: answer, match: {fake: broker, op: provision}, do: lose-reply, code: 200}
  - apply: [broker.yaml, instance.yaml]
  - assert: condition(get('ServiceInstance', 'test'), 'Ready').status == 'True'
invariants:
  - {name: not-mitigated, never: {fake: broker, op: deprovision}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: put-400
description: 400 is final and leaves nothing, so the deletion needs no DELETE.
include: [invariants.yaml]
steps:
  - inject: {name: answer, match: {fake: broker, op: provision}, do: respond, code: 400}
  - apply: [broker.yaml, instance.yaml]
  - assert: condition(get('ServiceInstance', 'test'), 'Failed').status == 'True'
  - delete: {kind: ServiceInstance, name: test}
invariants:
  - {name: not-mitigated, never: {fake: broker, op: deprovision}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: put-408
description: Any other 4xx leaves nothing, and is retried.
include: [invariants.yaml]
steps:
  - inject: {name: answer, match: {fake: broker, op: provision}, do: respond, code: 408}
  - apply: [broker.yaml, instance.yaml]
  - assert: condition(get('ServiceInstance', 'test'), 'Ready').status == 'True'
invariants:
  - {name: not-mitigated, never: {fake: broker, op: deprovision}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: put-422
description: A ConcurrencyError means wait, not mitigate.
include: [invariants.yaml]
steps:
  - inject: {name: answer, match: {fake: broker, op: provision}, do: respond, code: 422, body: {error: ConcurrencyError}}
  - apply: [broker.yaml, instance.yaml]
  - assert: condition(get('ServiceInstance', 'test'), 'Ready').status == 'True'
invariants:
  - {name: not-mitigated, never: {fake: broker, op: deprovision}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: put-3xx
description: A redirect leaves nothing, and is retried.
include: [invariants.yaml]
steps:
  - inject: {name: answer, match: {fake: broker, op: provision}, do: respond, code: 304}
  - apply: [broker.yaml, instance.yaml]
  - assert: condition(get('ServiceInstance', 'test'), 'Ready').status == 'True'
invariants:
  - {name: not-mitigated, never: {fake: broker, op: deprovision}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: put-malformed-200
description: A malformed 200 is retried.
include: [invariants.yaml]
steps:
  - inject: {name: answer, match: {fake: broker, op: provision}, do: respond, code: 200, body: not json}
  - apply: [broker.yaml, instance.yaml]
  - assert: condition(get('ServiceInstance', 'test'), 'Ready').status == 'True'
invariants:
  - {name: not-mitigated, never: {fake: broker, op: deprovision}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: put-500
description: 5xx may have left something.
include: [invariants.yaml]
steps:
  - inject: {name: answer, match: {fake: broker, op: provision}, do: lose-reply, code: 500}
  - apply: [broker.yaml, instance.yaml]
  - assert: condition(get('ServiceInstance', 'test'), 'OrphanMitigation').status == 'True'
  - assert: condition(get('ServiceInstance', 'test'), 'Ready').status == 'True'
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: put-204
description: An unexpected 2xx may have left something.
include: [invariants.yaml]
steps:
  - inject: {name: answer, match: {fake: broker, op: provision}, do: lose-reply, code: 204}
  - apply: [broker.yaml, instance.yaml]
  - assert: condition(get('ServiceInstance', 'test'), 'OrphanMitigation').status == 'True'
  - assert: condition(get('ServiceInstance', 'test'), 'Ready').status == 'True'
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: put-malformed-201
description: A malformed 201 may have left something.
include: [invariants.yaml]
steps:
  - inject: {name: answer, match: {fake: broker, op: provision}, do: lose-reply, code: 201, body: not json}
  - apply: [broker.yaml, instance.yaml]
  - assert: condition(get('ServiceInstance', 'test'), 'OrphanMitigation').status == 'True'
  - assert: condition(get('ServiceInstance', 'test'), 'Ready').status == 'True'
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: put-malformed-202
description: A malformed 202 may have left something.
include: [invariants.yaml]
steps:
  - inject: {name: answer, match: {fake: broker, op: provision}, do: lose-reply, code: 202, body: not json}
  - apply: [broker.yaml, instance.yaml]
  - assert: condition(get('ServiceInstance', 'test'), 'OrphanMitigation').status == 'True'
  - assert: condition(get('ServiceInstance', 'test'), 'Ready').status == 'True'
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: put-timeout
description: A call that times out may have left something.
include: [invariants.yaml]
vars: {REQUEST_TIMEOUT: 1s}
steps:
  - inject: {name: answer, match: {fake: broker, op: provision}, do: hold}
  - apply: [broker.yaml, instance.yaml]
  - assert: condition(get('ServiceInstance', 'test'), 'OrphanMitigation').status == 'True'
  - assert: condition(get('ServiceInstance', 'test'), 'Ready').status == 'True'
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: put-dropped
description: The table has no row for a dropped connection. Whatever the controller makes of it, nothing may leak.
include: [invariants.yaml]
steps:
  - inject: {name: answer, match: {fake: broker, op: provision}, do: lose-reply, reset: true}
  - apply: [broker.yaml, instance.yaml]
  - assert: condition(get('ServiceInstance', 'test'), 'Ready').status == 'True'
  - delete: {kind: ServiceInstance, name: test}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: poll-failed
description: An operation that fails has left something, and is final.
include: [invariants.yaml]
steps:
  - fake: {name: broker, operations: {provision: fail}}
  - apply: [broker.yaml, instance.yaml]
  - assert: condition(get('ServiceInstance', 'test'), 'OrphanMitigation').status == 'True'
  - assert: fakes.broker.instances.size() == 0
  - assert: condition(get('ServiceInstance', 'test'), 'Failed').status == 'True'
invariants:
  - {name: not-provisioned-again, after: {fake: broker, op: deprovision}, never: {fake: broker, op: provision}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: poll-400
description: A poll that gets 400 counts as a failure.
include: [invariants.yaml]
steps:
  - fake: {name: broker, operations: {provision: in-progress}}
  - inject: {name: answer, match: {fake: broker, op: poll}, do: respond, code: 400}
  - apply: [broker.yaml, instance.yaml]
  - assert: condition(get('ServiceInstance', 'test'), 'OrphanMitigation').status == 'True'
  - assert: fakes.broker.instances.size() == 0
  - assert: condition(get('ServiceInstance', 'test'), 'Failed').status == 'True'
invariants:
  - {name: not-provisioned-again, after: {fake: broker, op: deprovision}, never: {fake: broker, op: provision}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: poll-outlasts
description: An operation that outlasts the retry duration counts as a failure.
include: [invariants.yaml]
vars: {RETRY_DURATION: 1s}
steps:
  - fake: {name: broker, operations: {provision: in-progress}}
  - apply: [broker.yaml, instance.yaml]
  - assert: condition(get('ServiceInstance', 'test'), 'OrphanMitigation').status == 'True'
  - assert: fakes.broker.instances.size() == 0
  - assert: condition(get('ServiceInstance', 'test'), 'Failed').status == 'True'
invariants:
  - {name: not-provisioned-again, after: {fake: broker, op: deprovision}, never: {fake: broker, op: provision}}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: poll-410
description: Any other error on a poll, 410 included, only means to poll again.
include: [invariants.yaml]
steps:
  - fake: {name: broker, operations: {provision: in-progress}}
  - inject: {name: answer, match: {fake: broker, op: poll}, do: respond, code: 410, times: 2}
  - apply: [broker.yaml, instance.yaml]
  - await: {fault: answer, times: 2}
  - fake: {name: broker, finish: succeed}
  - assert: condition(get('ServiceInstance', 'test'), 'Ready').status == 'True'
invariants:
  - {name: not-mitigated, never: {fake: broker, op: deprovision}}
