apiVersion: unsettle.dev/v1
kind: Invariants
invariants:
  - name: connect-offered
    description: The web app offers Connect exactly when the state is Running. It may stay away only while the pod is failing.
    each: Workspace
    when: >-
      !has(self.metadata.deletionTimestamp) && !self.spec.paused &&
      !owned(self, 'Pod').exists(p, p.status.?conditions.orValue([]).exists(c, c.?reason.orValue('') == 'Unschedulable') ||
        (p.status.?initContainerStatuses.orValue([]) + p.status.?containerStatuses.orValue([])).exists(c,
          c.state.?waiting.reason.orValue('') in ['CrashLoopBackOff', 'ImagePullBackOff', 'ErrImagePull']))
    eventually: self.status.state == 'Running'
  - name: failing-pod-is-error
    description: Whichever container it is, the user must be told, and not left looking at Pending or Unknown.
    each: Workspace
    when: >-
      !has(self.metadata.deletionTimestamp) &&
      owned(self, 'Pod').exists(p, p.status.?conditions.orValue([]).exists(c, c.?reason.orValue('') == 'Unschedulable') ||
        (p.status.?initContainerStatuses.orValue([]) + p.status.?containerStatuses.orValue([])).exists(c,
          c.state.?waiting.reason.orValue('') in ['CrashLoopBackOff', 'ImagePullBackOff', 'ErrImagePull']))
    eventually: self.status.state == 'Error'
  - name: paused-has-no-pod
    each: Workspace
    when: "!has(self.metadata.deletionTimestamp) && self.spec.paused"
    eventually: self.status.state == 'Paused' && owned(self, 'Pod').size() == 0 && self.status.podTemplatePod.name == ''
  - name: pod-named
    description: The backend reads logs from the pod and the containers that podTemplatePod names.
    each: Workspace
    when: "!has(self.metadata.deletionTimestamp) && owned(self, 'Pod').size() == 1"
    eventually: >-
      self.status.podTemplatePod.name == owned(self, 'Pod')[0].metadata.name &&
      self.status.podTemplatePod.containers.map(c, c.name) == owned(self, 'Pod')[0].spec.containers.map(c, c.name) &&
      self.status.podTemplatePod.?initContainers.orValue([]).map(c, c.name) ==
        owned(self, 'Pod')[0].spec.?initContainers.orValue([]).map(c, c.name)
  - name: restart-pending-only-with-redirect
    each: Workspace
    when: "!has(self.metadata.deletionTimestamp)"
    eventually: >-
      self.status.pendingRestart == (
        get('WorkspaceKind', self.spec.kind).spec.podTemplate.options.imageConfig.values.exists(v,
          v.id == self.spec.podTemplate.options.imageConfig && has(v.redirect)) ||
        get('WorkspaceKind', self.spec.kind).spec.podTemplate.options.podConfig.values.exists(v,
          v.id == self.spec.podTemplate.options.podConfig && has(v.redirect)))
  - name: kind-counts-workspaces
    each: WorkspaceKind
    when: "!has(self.metadata.deletionTimestamp) && list('Workspace').exists(w, w.spec.kind == self.metadata.name)"
    eventually: self.status.workspaces == list('Workspace').filter(w, w.spec.kind == self.metadata.name).size()
  - name: no-needless-status-write
    never: {verb: write, resource: workspaces/status, where: request.code == 200 && !request.changed}
