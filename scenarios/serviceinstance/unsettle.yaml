apiVersion: unsettle.dev/v1
kind: Config
vars:
  DEFECT: none
  RETRY_DURATION: 1h
  REQUEST_TIMEOUT: 60s
controllers:
  - name: serviceinstance
    command: [../../bin/controllers, --controllers=serviceinstance, "--defect=${DEFECT}"]
    isolate: false # it opens no port, so runs can go in parallel anywhere
    env:
      RECONCILIATION_RETRY_DURATION: ${RETRY_DURATION}
      OSB_API_REQUEST_TIMEOUT: ${REQUEST_TIMEOUT}
      OPERATION_POLLING_MAXIMUM_BACKOFF: 500ms
manifests: [../../controllers/crds]
fakes:
  - {name: broker, broker: {}} # one service, db, with the plans small and large
deadline: 10s # this controller has no long timers
