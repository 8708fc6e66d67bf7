apiVersion: unsettle.dev/v1
kind: Scenario
name: status-writes-dropped
description: The API server refuses status writes until the pod is ready. Connect must still come.
include: [invariants.yaml]
steps:
  - inject: {name: dropped, match: {verb: write, resource: workspaces/status}, do: reject, times: all}
  - apply: [kind.yaml, workspace.yaml]
  - await: {verb: write, resource: workspaces/status, where: request.object.status.state == 'Running'}
  - heal: dropped
  - patch: {kind: Workspace, name: test, merge: {metadata: {annotations: {touched: "1"}}}} # cuts the back-off short
  - connect: ws-test*
