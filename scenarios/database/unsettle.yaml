apiVersion: unsettle.dev/v1
kind: Config
vars: {DEFECT: none}
controllers:
  - name: database
    command: [../../bin/controllers, --controllers=database, "--defect=${DEFECT}"]
    isolate: false # it opens no port, so runs can go in parallel anywhere
manifests: [../../controllers/database/crd.yaml]
cluster: {nodes: 3}
fakes:
  - name: db
    pods: app=database
    state: {role: replica, term: 0, follows: ""} # each pod's, kept on its claim
    group: {term: 0} # shared by the pods of one Database
    http:
      - {name: status, method: GET, path: /status, reply: {body: "${{ state }}"}}
      - name: promote
        path: /promote
        set: {state.role: primary, state.follows: "", state.term: "${{ group.term + 1 }}", group.term: "${{ group.term + 1 }}"}
        reply: {body: "${{ state }}"}
      - name: follow
        path: /follow
        set: {state.role: replica, state.follows: "${{ request.object.primary }}"}
        reply: {body: "${{ state }}"}
    agent:
      - patch: {metadata: {labels: {role: "${{ state.role }}"}}}
