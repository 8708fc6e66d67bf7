# "The flag" is status.orphanMitigationInProgress. It means that the broker must be sent a DELETE.
apiVersion: unsettle.dev/v1
kind: Invariants
invariants:
  - name: p1-flag-outlives-orphan
    description: Unless a deletion takes over, the flag is cleared only when the broker holds nothing. Giving up keeps it.
    each: ServiceInstance
    when: >-
      oldSelf.status.orphanMitigationInProgress && !self.status.?orphanMitigationInProgress.orValue(false) &&
      !has(self.metadata.deletionTimestamp)
    always: "!(self.spec.externalID in fakes.broker.instances)"
  - name: p2-no-provision-over-orphan
    description: Nothing is provisioned while a DELETE is pending for the same id.
    each: ServiceInstance
    when: self.status.orphanMitigationInProgress
    never: {fake: broker, op: provision, where: request.name == self.spec.externalID}
  - name: p3-flag-matches-condition
    description: Every status write has the flag and the OrphanMitigation condition together, or neither.
    never:
      verb: update
      resource: serviceinstances/status
      where: >-
        request.object.status.?orphanMitigationInProgress.orValue(false) !=
        request.object.status.?conditions.orValue([]).exists(c, c.type == 'OrphanMitigation' && c.status == 'True')
  - name: p4-cause-is-kept
    description: The condition starts with the cause of the mitigation, and keeps it while DELETEs fail.
    each: ServiceInstance
    when: condition(self, 'OrphanMitigation') != null
    always: >-
      condition(oldSelf, 'OrphanMitigation') != null
      ? condition(self, 'OrphanMitigation').reason == condition(oldSelf, 'OrphanMitigation').reason &&
        condition(self, 'OrphanMitigation').message == condition(oldSelf, 'OrphanMitigation').message
      : condition(self, 'OrphanMitigation').reason != 'StartingInstanceOrphanMitigation' ||
        oldSelf.status.?orphanMitigationInProgress.orValue(false)
  - name: p5-old-object-is-migrated
    description: An object with only the flag gets the condition before its DELETE, which p8 then demands.
    each: ServiceInstance
    when: self.status.orphanMitigationInProgress && condition(self, 'OrphanMitigation') == null
    never: {fake: broker, op: deprovision, where: request.name == self.spec.externalID}
  - name: p6-deletion-clears-the-marks
    description: A deletion takes over from a mitigation, and clears its flag and condition.
    each: ServiceInstance
    when: has(self.metadata.deletionTimestamp) && self.status.currentOperation == 'Deprovision'
    always: "!self.status.?orphanMitigationInProgress.orValue(false) && condition(self, 'OrphanMitigation') == null"
  - name: p6-no-provision-once-deleted
    after: {verb: update, resource: serviceinstances/status, where: has(request.object.metadata.deletionTimestamp)}
    never: {fake: broker, op: provision, where: request.name == trigger.object.spec.externalID}
  - name: p7-delete-carries-failed-plan
    description: The DELETE that cleans up a failed provision names the plan of that provision, whatever the spec says by then.
    each: ServiceInstance
    when: self.status.orphanMitigationInProgress
    never:
      fake: broker
      op: deprovision
      where: request.query.plan_id != fakes.broker.instances[request.name].planId && request.name == self.spec.externalID
  - name: p8-owed-delete-is-sent
    description: Once the flag is stored, the broker gets a DELETE.
    after:
      verb: update
      resource: serviceinstances/status
      where: >-
        request.changed && request.object.status.orphanMitigationInProgress &&
        request.object.status.deprovisionStatus == 'Required' && !request.object.status.?asyncOpInProgress.orValue(false)
    followedBy: {fake: broker, op: deprovision, where: request.name == trigger.object.spec.externalID}
  - name: p8-server-error-is-mitigated
    description: After a 5xx the broker may hold something, so a DELETE is needed even before the flag says so.
    after: {fake: broker, op: provision, where: request.code >= 500}
    followedBy: {fake: broker, op: deprovision, where: request.name == trigger.name}
  - name: p9-no-delete-after-refusal
    description: This covers the refusals that the controller got to store. When it cannot be sure, p10 comes first.
    each: ServiceInstance
    when: self.status.deprovisionStatus == 'NotRequired'
    never: {fake: broker, op: deprovision, where: request.name == self.spec.externalID}
  - name: p10-nothing-leaks
    description: The broker never holds an instance that the cluster has forgotten.
    always: fakes.broker.instances.all(id, list('ServiceInstance').exists(i, i.spec.externalID == id))
  - name: p11-no-delete-once-ready
    description: A ready instance is deprovisioned only if the user deletes it.
    each: ServiceInstance
    when: "!has(self.metadata.deletionTimestamp)"
    after:
      verb: update
      resource: serviceinstances/status
      where: request.changed && request.name == self.metadata.name && condition(request.object, 'Ready').status == 'True'
    never: {fake: broker, op: deprovision, where: request.name == self.spec.externalID}
  - name: p12-intent-before-provision
    description: The status says that a DELETE may be needed before the broker is asked for anything.
    each: ServiceInstance
    when: self.?status.deprovisionStatus.orValue('') != 'Required'
    never: {fake: broker, op: provision, where: request.name == self.spec.externalID}
  - name: ready-is-true
    each: ServiceInstance
    when: "!has(self.metadata.deletionTimestamp) && condition(self, 'Ready').status == 'True'"
    eventually: >-
      fakes.broker.instances[self.spec.externalID].state == 'ready' &&
      fakes.broker.instances[self.spec.externalID].planId == self.spec.clusterServicePlanExternalName
  - name: broker-api-is-kept
    always: fakes.broker.breaches == []
