package broker

import (
	"cmp"
	"net/http"
)

func (b *Broker) provision(c *request) reply {
	p, err := c.decode("service_id", "plan_id", "organization_guid", "space_guid")
	if err != nil {
		return b.badRequest(c, "%v", err)
	}
	if _, err := b.services.offering(p.ServiceID, p.PlanID); err != nil {
		return b.badRequest(c, "%v", err)
	}
	if p.MaintenanceInfo.Version != "" {
		return maintenanceInfoConflict()
	}
	return b.create(c, b.instances, attributes{c.at.instance, p.ServiceID, p.PlanID, p.Parameters}, object{})
}

func (b *Broker) update(c *request) reply {
	p, err := c.decode("service_id")
	if err != nil {
		return b.badRequest(c, "%v", err)
	}
	r := b.lookup(c.at)
	if r == nil {
		return b.badRequest(c, "the instance does not exist")
	}
	if p.ServiceID != r.serviceID {
		return b.badRequest(c, "service_id is %q, want %q", p.ServiceID, r.serviceID)
	}
	want := r.attributes
	want.planID = cmp.Or(p.PlanID, r.planID)
	if p.Parameters != nil {
		want.parameters = p.Parameters
	}
	service, err := b.services.offering(want.serviceID, want.planID)
	switch {
	case err != nil:
		return b.badRequest(c, "%v", err)
	case r.phase == Updating && r.running.target.equal(want):
		return accepted(c)
	case r.running != nil:
		return concurrencyError()
	case r.phase == Failed:
		return refusal(http.StatusUnprocessableEntity, "the instance failed to provision")
	case want.planID != r.planID && !service.PlanUpdateable:
		const problem = "this service does not allow a change of plan"
		b.note(c, problem)
		return refusal(http.StatusUnprocessableEntity, problem)
	case p.MaintenanceInfo.Version != "":
		return maintenanceInfoConflict()
	case c.needsAsync():
		return asyncRequired()
	}
	op := &operation{target: want, fallback: Ready}
	if want.planID == r.planID {
		// A caller that repeats an update whose reply it lost still polls with the plan before that.
		op.plans = []string{p.PreviousValues.PlanID}
		if issued := b.operations[c.at]; len(issued) > 0 && issued[len(issued)-1].target.equal(want) {
			op.plans = append(op.plans, issued[len(issued)-1].plans...)
		}
	}
	return b.start(c, r, Updating, op, reply{http.StatusOK, object{}})
}

func (b *Broker) deprovision(c *request) reply {
	id := c.at.instance
	for _, binding := range b.bindings {
		if binding.instanceID == id {
			b.note(c, "the instance still has bindings")
		}
	}
	return b.remove(c, b.lookup(c.at), func() {
		delete(b.instances, id)
		for bindingID, binding := range b.bindings {
			if binding.instanceID == id {
				binding.finish(false)
				delete(b.bindings, bindingID)
			}
		}
	})
}

func (b *Broker) getInstance(c *request) reply {
	r := b.lookup(c.at)
	switch {
	case r == nil || r.phase == Creating || r.phase == Failed:
		return refusal(http.StatusNotFound, "the instance is not provisioned")
	case r.phase == Updating:
		return concurrencyError()
	}
	return reply{http.StatusOK, r.withParameters(object{"service_id": r.serviceID, "plan_id": r.planID})}
}

func (r *resource) withParameters(body object) object {
	if len(r.parameters) > 0 {
		body["parameters"] = r.parameters
	}
	return body
}
