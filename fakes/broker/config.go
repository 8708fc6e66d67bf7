package broker

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Config describes a broker. Its zero value is a synchronous broker that asks
// for no credentials.
type Config struct {
	// Services is the catalog. The default is one bindable, plan-updateable
	// service "db" with the plans "small" and "large".
	Services []Service `json:"services,omitempty"`
	// Username and Password, given together, turn on basic authentication.
	Username string `json:"username,omitempty"`
	Password string `json:"password,omitempty"`
	// Operations says how each operation goes. The default is [Sync].
	Operations Operations `json:"operations,omitzero"`
}

// Service is an entry of the catalog.
type Service struct {
	Name string `json:"name"`
	// ID defaults to Name.
	ID string `json:"id,omitempty"`
	// Bindable allows bindings.
	Bindable bool `json:"bindable,omitempty"`
	// PlanUpdateable allows an update to change the plan.
	PlanUpdateable bool `json:"planUpdateable,omitempty"`
	// Plans must not be empty.
	Plans []Plan `json:"plans"`
}

// Plan is a plan of a [Service].
type Plan struct {
	Name string `json:"name"`
	// ID defaults to Name. It must be unique in the whole catalog.
	ID string `json:"id,omitempty"`
}

// Operations holds a [Behavior] for each operation that changes something.
type Operations struct {
	Provision   Behavior `json:"provision,omitempty"`
	Update      Behavior `json:"update,omitempty"`
	Deprovision Behavior `json:"deprovision,omitempty"`
	Bind        Behavior `json:"bind,omitempty"`
	Unbind      Behavior `json:"unbind,omitempty"`
}

// Behavior is how an operation goes. All but [Sync] are asynchronous: the
// broker answers 202, or 422 AsyncRequired without accepts_incomplete=true.
type Behavior string

const (
	// Sync succeeds within the request.
	Sync Behavior = "sync"
	// Succeed has succeeded by the first poll.
	Succeed Behavior = "succeed"
	// Fail has failed by the first poll. A failed provision or bind leaves a
	// half-made resource that needs a DELETE. Other failures change nothing.
	Fail Behavior = "fail"
	// InProgress lasts until a [Change] finishes it.
	InProgress Behavior = "in-progress"
)

// given returns the behaviors that are set, by op.
func (o Operations) given() map[string]Behavior {
	byOp := map[string]Behavior{
		opProvision: o.Provision, opUpdate: o.Update, opDeprovision: o.Deprovision, opBind: o.Bind, opUnbind: o.Unbind,
	}
	maps.DeleteFunc(byOp, func(_ string, b Behavior) bool { return b == "" })
	return byOp
}

func (o Operations) validate() error {
	var errs []error
	given := o.given()
	for _, op := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains([]Behavior{Sync, Succeed, Fail, InProgress}, given[op]) {
			errs = append(errs, fmt.Errorf("operations.%s: %q is not sync, succeed, fail or in-progress", op, given[op]))
		}
	}
	return errors.Join(errs...)
}

func (c Config) validate() error {
	errs := []error{c.Operations.validate()}
	if (c.Username == "") != (c.Password == "") {
		errs = append(errs, errors.New("username and password: give both or neither"))
	}
	serviceNames, serviceIDs, planIDs := names{}, names{}, names{}
	for i, s := range c.catalog() {
		key := fmt.Sprintf("services[%d]", i)
		errs = append(errs, cmp.Or(serviceNames.add(key+".name", s.Name), serviceIDs.add(key+".id", s.ID)))
		if len(s.Plans) == 0 {
			errs = append(errs, fmt.Errorf("%s.plans: at least one is required", key))
		}
		planNames := names{}
		for j, p := range s.Plans {
			key := fmt.Sprintf("%s.plans[%d]", key, j)
			errs = append(errs, cmp.Or(planNames.add(key+".name", p.Name), planIDs.add(key+".id", p.ID)))
		}
	}
	return errors.Join(errs...)
}

// names is a set of values that must be given and unique.
type names map[string]bool

func (n names) add(key, value string) error {
	if value == "" {
		return fmt.Errorf("%s: required", key)
	}
	if n[value] {
		return fmt.Errorf("%s: %q is used twice", key, value)
	}
	n[value] = true
	return nil
}

// catalog returns a copy of the services with the defaults filled in.
func (c Config) catalog() []Service {
	services := slices.Clone(c.Services)
	if len(services) == 0 {
		services = []Service{{Name: "db", Bindable: true, PlanUpdateable: true, Plans: []Plan{{Name: "small"}, {Name: "large"}}}}
	}
	for i := range services {
		s := &services[i]
		s.ID, s.Plans = cmp.Or(s.ID, s.Name), slices.Clone(s.Plans)
		for j, p := range s.Plans {
			s.Plans[j].ID = cmp.Or(p.ID, p.Name)
		}
	}
	return services
}
