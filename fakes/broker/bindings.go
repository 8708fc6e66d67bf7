package broker

import "net/http"

func (b *Broker) bind(c *request) reply {
	p, err := c.decode("service_id", "plan_id")
	if err != nil {
		return b.badRequest(c, "%v", err)
	}
	instance := b.instances[c.at.instance]
	service, err := b.services.offering(p.ServiceID, p.PlanID)
	switch {
	case err != nil:
		return b.badRequest(c, "%v", err)
	case instance == nil:
		return b.badRequest(c, "the instance does not exist")
	case instance.running != nil:
		return concurrencyError()
	case instance.phase == Failed:
		return refusal(http.StatusUnprocessableEntity, "the instance failed to provision")
	case p.PlanID != instance.planID:
		return b.badRequest(c, "plan_id is %q, want %q", p.PlanID, instance.planID)
	case !service.Bindable:
		return b.badRequest(c, "service %q is not bindable", service.ID)
	case p.Predecessor != "":
		return b.badRequest(c, "predecessor_binding_id is given, but no plan is binding_rotatable")
	}
	want := attributes{c.at.instance, p.ServiceID, p.PlanID, p.Parameters}
	if r := b.lookup(c.at); r != nil {
		want.planID = r.planID // only other parameters conflict, and the instance may have changed its plan
	}
	return b.create(c, b.bindings, want, credentials(c.at))
}

func (b *Broker) unbind(c *request) reply {
	id := c.at.binding
	return b.remove(c, b.lookup(c.at), func() { delete(b.bindings, id) })
}

func (b *Broker) getBinding(c *request) reply {
	r := b.lookup(c.at)
	if r == nil || r.phase != Ready {
		return refusal(http.StatusNotFound, "the binding is not ready")
	}
	return reply{http.StatusOK, r.withParameters(credentials(c.at))}
}

// credentials are derived from the id, so that a repeated request gets the same ones.
func credentials(at address) object {
	return object{"credentials": object{"username": at.binding, "password": "password-of-" + at.binding}}
}
