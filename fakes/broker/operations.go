package broker

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
)

// The states that last_operation reports.
const (
	stateInProgress = "in progress"
	stateSucceeded  = "succeeded"
	stateFailed     = "failed"
)

// attributes decide whether a request repeats an earlier one.
type attributes struct {
	instanceID, serviceID, planID string
	parameters                    object
}

func (a attributes) equal(o attributes) bool {
	return a.instanceID == o.instanceID && a.serviceID == o.serviceID && a.planID == o.planID &&
		maps.EqualFunc(a.parameters, o.parameters, reflect.DeepEqual)
}

// resource is an instance or a binding: they are created and deleted by the same rules.
type resource struct {
	attributes
	phase   Phase
	running *operation
}

type operation struct {
	// key is the op's name. A counter would make a retried run differ from a plain one.
	key   string
	state string
	// target is what the resource is to become.
	target attributes
	// plans are the values of plan_id that a poll may carry.
	plans     []string
	succeeded func()
	// fallback is the resource's phase after a failure.
	fallback Phase
}

func (r *resource) finish(succeeded bool) {
	op := r.running
	if op == nil {
		return
	}
	r.running = nil
	if !succeeded {
		op.state, r.phase = stateFailed, op.fallback
		return
	}
	op.state, r.phase, r.attributes = stateSucceeded, Ready, op.target
	if op.succeeded != nil {
		op.succeeded()
	}
}

// busy returns the resources that have an operation in progress.
func (b *Broker) busy() []*resource {
	all := slices.AppendSeq(slices.Collect(maps.Values(b.bindings)), maps.Values(b.instances))
	return slices.DeleteFunc(all, func(r *resource) bool { return r.running == nil })
}

// start runs an operation as its behavior says. Done is the answer of a synchronous one.
func (b *Broker) start(c *request, r *resource, during Phase, op *operation, done reply) reply {
	op.key, op.state = c.op, stateInProgress
	op.plans = append([]string{r.planID}, op.plans...)
	r.phase, r.running = during, op
	if c.behavior != InProgress {
		r.finish(c.behavior != Fail)
	}
	if c.behavior == Sync {
		if during == Updating && len(b.operations[c.at]) > 0 {
			// It is now the last operation, and has no key for a poll to carry.
			op.key, b.operations[c.at] = "", append(b.operations[c.at], op)
		}
		return done
	}
	b.operations[c.at] = append(b.operations[c.at], op)
	return accepted(c)
}

func accepted(c *request) reply {
	if !c.acceptsIncomplete() {
		return asyncRequired()
	}
	return reply{http.StatusAccepted, object{"operation": c.op}}
}

// create answers the PUT of an instance or a binding.
func (b *Broker) create(c *request, store map[string]*resource, want attributes, body object) reply {
	// A half-made resource is made afresh by an identical request.
	switch r := store[c.at.name()]; {
	case r == nil:
	case r.phase == Updating || r.phase == Deleting:
		return concurrencyError()
	case !r.equal(want):
		return refusal(http.StatusConflict, "this id exists with other attributes")
	case r.phase == Creating:
		return accepted(c)
	case r.phase == Ready:
		return reply{http.StatusOK, body}
	}
	if c.needsAsync() {
		return asyncRequired()
	}
	r := &resource{attributes: want}
	store[c.at.name()] = r
	delete(b.operations, c.at)
	return b.start(c, r, Creating, &operation{target: want, fallback: Failed}, reply{http.StatusCreated, body})
}

// remove answers the DELETE of an instance or a binding. R is nil if there is none.
func (b *Broker) remove(c *request, r *resource, forget func()) reply {
	for _, key := range []string{"service_id", "plan_id"} {
		if c.query(key) == "" {
			return b.badRequest(c, "the query needs %s", key)
		}
	}
	if r == nil {
		return reply{http.StatusGone, object{}}
	}
	b.checkQuery(c, "service_id", r.serviceID)
	if r.phase == Updating {
		return concurrencyError()
	}
	b.checkQuery(c, "plan_id", r.planID, b.instances[r.instanceID].planID)
	switch {
	case r.phase == Deleting:
		return accepted(c)
	case c.needsAsync():
		return asyncRequired()
	}
	r.finish(false) // cancels a creation
	op := &operation{
		target: r.attributes, plans: []string{b.instances[r.instanceID].planID}, succeeded: forget, fallback: r.phase,
	}
	return b.start(c, r, Deleting, op, reply{http.StatusOK, object{}})
}

// checkQuery notes a query parameter that is given with none of the right values.
func (b *Broker) checkQuery(c *request, key string, right ...string) {
	if got := c.query(key); got != "" && !slices.Contains(right, got) {
		b.note(c, fmt.Sprintf("%s is %q, want %q", key, got, right[0]))
	}
}

func (b *Broker) poll(c *request) reply {
	r, issued := b.lookup(c.at), b.operations[c.at]
	unknown := refusal(http.StatusNotFound, "this id is unknown")
	if len(issued) == 0 {
		if r == nil {
			return unknown
		}
		return reply{http.StatusOK, object{"state": r.phase.asState()}}
	}
	key := c.query("operation")
	if key == "" && issued[len(issued)-1].key != "" {
		b.note(c, "the query needs the operation that was issued")
	}
	for _, op := range slices.Backward(issued) {
		if key != "" && key != op.key {
			continue
		}
		b.checkQuery(c, "service_id", op.target.serviceID)
		plans := op.plans
		if instance := b.instances[c.at.instance]; instance != nil && op.key != opUpdate {
			plans = append(slices.Clip(plans), instance.planID)
		}
		b.checkQuery(c, "plan_id", plans...)
		// A creation that a DELETE cancelled still reads as failed.
		failedToCreate := op.state == stateFailed && (op.key == opProvision || op.key == opBind)
		switch {
		case op.state == stateSucceeded && (op.key == opDeprovision || op.key == opUnbind):
			return reply{http.StatusGone, object{}}
		case r == nil && !failedToCreate:
			return unknown
		}
		return reply{http.StatusOK, object{"state": op.state, "description": cmp.Or(op.key, opUpdate) + " " + op.state}}
	}
	return b.badRequest(c, "operation %q was never issued", key)
}

// asState is what a poll says of a resource that no asynchronous operation has touched.
func (p Phase) asState() string {
	if p == Failed {
		return stateFailed
	}
	return stateSucceeded
}

// lookup returns nil if there is nothing at the address.
func (b *Broker) lookup(at address) *resource {
	if at.binding == "" {
		return b.instances[at.instance]
	}
	if r := b.bindings[at.binding]; r != nil && r.instanceID == at.instance {
		return r
	}
	return nil
}
