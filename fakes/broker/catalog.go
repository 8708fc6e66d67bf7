package broker

import (
	"fmt"
	"net/http"
	"slices"
)

type catalog []Service

func (b *Broker) getCatalog(*request) reply {
	var services []object
	for _, s := range b.services {
		var plans []object
		for _, p := range s.Plans {
			plans = append(plans, object{"id": p.ID, "name": p.Name, "description": "The " + p.Name + " plan"})
		}
		services = append(services, object{
			"id": s.ID, "name": s.Name, "description": "The " + s.Name + " service", "plans": plans,
			"bindable": s.Bindable, "plan_updateable": s.PlanUpdateable,
			"instances_retrievable": true, "bindings_retrievable": true,
		})
	}
	return reply{http.StatusOK, object{"services": services}}
}

// offering returns the service, provided that the catalog has it with that plan.
func (c catalog) offering(serviceID, planID string) (Service, error) {
	i := slices.IndexFunc(c, func(s Service) bool { return s.ID == serviceID })
	if i < 0 {
		return Service{}, fmt.Errorf("the catalog has no service %q", serviceID)
	}
	if !slices.ContainsFunc(c[i].Plans, func(p Plan) bool { return p.ID == planID }) {
		return Service{}, fmt.Errorf("service %q has no plan %q", serviceID, planID)
	}
	return c[i], nil
}
