apiVersion: unsettle.dev/v1
kind: Scenario
steps: [{settle: {}}]
