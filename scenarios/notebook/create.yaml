apiVersion: unsettle.dev/v1
kind: Scenario
name: create
description: With no faults, a new Notebook comes to offer CONNECT.
include: [invariants.yaml]
steps:
  - apply: notebook.yaml
