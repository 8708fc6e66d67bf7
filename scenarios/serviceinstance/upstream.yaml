# Runs these scenarios on a build of the Kubernetes Service Catalog:
#   unsettle run scenarios/serviceinstance --config scenarios/serviceinstance/upstream.yaml --set BIN=... --set CRDS=...
apiVersion: unsettle.dev/v1
kind: Config
vars:
  BIN: # the service-catalog binary
  CRDS: # its charts/catalog/templates/crds folder
  RETRY_DURATION: 1h
  REQUEST_TIMEOUT: 60s
kubernetes: 1.21.2 # it lists CRDs through v1beta1
controllers:
  - name: serviceinstance
    command: ["${BIN}", controller-manager]
    args:
      - --k8s-kubeconfig=${KUBECONFIG}
      - --service-catalog-kubeconfig=${KUBECONFIG}
      - --leader-elect=false
      - --profiling=false
      - --bind-address=127.0.0.1
      - --tls-cert-file=${CERT_DIR}/tls.crt
      - --tls-private-key-file=${CERT_DIR}/tls.key
      - --cert-dir=${CERT_DIR}
      - --reconciliation-retry-duration=${RETRY_DURATION}
      - --osb-api-request-timeout=${REQUEST_TIMEOUT}
      - --operation-polling-maximum-backoff-duration=1s
    isolate: true
  - name: webhook
    command: ["${BIN}", webhook, --secure-port=8443, "--cert-dir=${CERT_DIR}"]
    webhookPort: 8443
    isolate: true # it opens three ports on every interface
manifests: ["${CRDS}", upstream-webhooks.yaml]
fakes:
  - {name: broker, broker: {}}
