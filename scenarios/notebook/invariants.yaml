apiVersion: unsettle.dev/v1
kind: Invariants
invariants:
  - name: connect-ready
    description: The web app offers CONNECT exactly when the Notebook is not stopped, is not being deleted and has one ready replica.
    each: Notebook
    when: >-
      !has(self.metadata.deletionTimestamp) &&
      !self.metadata.?annotations['kubeflow-resource-stopped'].hasValue()
    eventually: self.status.readyReplicas == 1
  - name: stopped-has-no-pod
    each: Notebook
    when: self.metadata.?annotations['kubeflow-resource-stopped'].hasValue()
    eventually: owned(self, 'Pod').size() == 0 && self.status.readyReplicas == 0
