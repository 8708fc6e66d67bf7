package broker

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
)

// State is the truth about what exists. Its maps and lists are never nil.
type State struct {
	// Instances and Bindings are keyed by id.
	Instances map[string]Instance `json:"instances"`
	Bindings  map[string]Binding  `json:"bindings"`
	// Breaches lists each breach once, oldest first.
	Breaches []Breach `json:"breaches"`
}

// Instance is a service instance. During an update it has its old values.
type Instance struct {
	ServiceID  string         `json:"serviceId"`
	PlanID     string         `json:"planId"`
	Parameters map[string]any `json:"parameters"`
	State      Phase          `json:"state"`
}

// Binding is a service binding.
type Binding struct {
	InstanceID string         `json:"instanceId"`
	Parameters map[string]any `json:"parameters"`
	State      Phase          `json:"state"`
}

// Phase is where an instance or a binding is in its life.
type Phase string

// The phases. What is Failed was half made, and stays until it is deleted.
const (
	Creating Phase = "creating"
	Ready    Phase = "ready"
	Updating Phase = "updating"
	Deleting Phase = "deleting"
	Failed   Phase = "failed"
)

// Breach is a way in which a caller broke the specification.
type Breach struct {
	// Op and Name are those of [Broker.Describe].
	Op      string `json:"op"`
	Name    string `json:"name"`
	Problem string `json:"problem"`
}

// Change is what a test does to a running broker. At least one field is set.
type Change struct {
	// Operations sets behaviors for later requests. Empty ones stay as they are.
	Operations Operations `json:"operations,omitzero"`
	// Finish ends every operation in progress, as [Succeed] or [Fail]. It is an
	// error if there is none.
	Finish Behavior `json:"finish,omitempty"`
	// Seed adds an instance without a request.
	Seed *Seed `json:"seed,omitempty"`
}

// Seed is an instance that was provisioned before the test began.
type Seed struct {
	// ID must not be in use.
	ID string `json:"id"`
	// ServiceID defaults to the first service, and PlanID to its first plan.
	ServiceID  string         `json:"serviceId,omitempty"`
	PlanID     string         `json:"planId,omitempty"`
	Parameters map[string]any `json:"parameters,omitempty"`
	// State is [Ready], the default, or [Failed].
	State Phase `json:"state,omitempty"`
}

// State returns a snapshot that shares no memory with the broker.
func (b *Broker) State() State {
	b.mu.Lock()
	defer b.mu.Unlock()
	state := State{
		Instances: map[string]Instance{},
		Bindings:  map[string]Binding{},
		Breaches:  append([]Breach{}, b.breaches...),
	}
	for id, r := range b.instances {
		parameters, _ := copyJSON(r.parameters) // it came from JSON
		state.Instances[id] = Instance{ServiceID: r.serviceID, PlanID: r.planID, Parameters: parameters, State: r.phase}
	}
	for id, r := range b.bindings {
		parameters, _ := copyJSON(r.parameters)
		state.Bindings[id] = Binding{InstanceID: r.instanceID, Parameters: parameters, State: r.phase}
	}
	return state
}

// Change applies all of a change or, on an error, none of it.
func (b *Broker) Change(change Change) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if change == (Change{}) {
		return errors.New("give operations, finish or seed")
	}
	seeded, seedErr := b.fromSeed(change.Seed)
	if err := errors.Join(change.Operations.validate(), b.canFinish(change.Finish), seedErr); err != nil {
		return err
	}

	maps.Copy(b.behaviors, change.Operations.given())
	if change.Finish != "" {
		for _, r := range b.busy() {
			r.finish(change.Finish == Succeed)
		}
	}
	if seeded != nil {
		b.instances[seeded.instanceID] = seeded
		delete(b.operations, address{instance: seeded.instanceID})
	}
	return nil
}

func (b *Broker) canFinish(how Behavior) error {
	switch {
	case how == "":
		return nil
	case how != Succeed && how != Fail:
		return fmt.Errorf("finish: %q is not succeed or fail", how)
	case len(b.busy()) == 0:
		return errors.New("finish: no operation is in progress")
	}
	return nil
}

func (b *Broker) fromSeed(seed *Seed) (*resource, error) {
	switch {
	case seed == nil:
		return nil, nil
	case seed.ID == "":
		return nil, errors.New("seed.id: required")
	case b.instances[seed.ID] != nil:
		return nil, fmt.Errorf("seed.id: instance %q exists", seed.ID)
	case seed.State != "" && seed.State != Ready && seed.State != Failed:
		return nil, fmt.Errorf("seed.state: %q is not ready or failed", seed.State)
	}
	serviceID, planID := cmp.Or(seed.ServiceID, b.services[0].ID), seed.PlanID
	for _, s := range b.services {
		if s.ID == serviceID {
			planID = cmp.Or(planID, s.Plans[0].ID)
		}
	}
	if _, err := b.services.offering(serviceID, planID); err != nil {
		return nil, fmt.Errorf("seed: %w", err)
	}
	parameters, err := copyJSON(seed.Parameters)
	if err != nil {
		return nil, fmt.Errorf("seed.parameters: %w", err)
	}
	return &resource{attributes: attributes{seed.ID, serviceID, planID, parameters}, phase: cmp.Or(seed.State, Ready)}, nil
}

// copyJSON returns a deep copy, never nil, with the types that a request's body would have.
func copyJSON(from object) (object, error) {
	to := object{}
	if len(from) == 0 {
		return to, nil
	}
	data, err := json.Marshal(from)
	if err != nil {
		return nil, err
	}
	return to, json.Unmarshal(data, &to)
}
