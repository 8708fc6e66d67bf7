package oracle

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/expr"
)

// A trigger is a request that fitted `after`, for one subject.
type trigger struct {
	request *history.Request
	self    *unstructured.Unstructured
	at      time.Duration
}

func (j *judge) never(i *scenario.Invariant) {
	var triggers []trigger
	for e, state := range effects(j.h) {
		r := e.Request
		if !i.Never.FitsKeys(r) && (i.After == nil || !i.After.FitsKeys(r)) {
			continue
		}
		for _, self := range subjects(i, state) {
			vars := expr.Vars{State: state, Self: self, Request: r}
			if j.forbids(i, &vars, e.At, triggers) {
				j.violatef(i.Name, e.At, "%s", forbidden(i, vars))
				return
			}
			if i.After != nil && r.Answer != nil && j.noting(i.After.FitsEffect(vars)) {
				triggers = append(triggers, trigger{r, self, r.Answer.At})
			}
		}
	}
}

// forbids reports whether vars.Request breaks a `never`, and sets the trigger that makes it so.
func (j *judge) forbids(i *scenario.Invariant, vars *expr.Vars, at time.Duration, triggers []trigger) bool {
	if !i.Never.FitsKeys(vars.Request) || !j.applies(i, *vars) {
		return false
	}
	if i.After == nil {
		return j.noting(i.Never.FitsEffect(*vars))
	}
	for _, t := range slices.Backward(triggers) {
		vars.Trigger = t.request
		if t.at <= at && (t.self == nil || t.self.GetUID() == vars.Self.GetUID()) && j.noting(i.Never.FitsEffect(*vars)) {
			return true
		}
	}
	return false
}

func forbidden(i *scenario.Invariant, vars expr.Vars) string {
	text := fmt.Sprintf("the %s sent %s", vars.Request.Actor, vars.Request)
	if vars.Trigger != nil {
		text += " after " + vars.Trigger.String()
	}
	if i.When != nil {
		text += " while " + about(vars) + i.When.Values(vars)
	}
	if i.Never.Where != nil {
		text += ", and " + i.Never.Where.Values(vars)
	}
	return text
}

// effects yields what each request did, with the state at its arrival.
func effects(h *history.History) iter.Seq2[history.Entry, *history.State] {
	return func(yield func(history.Entry, *history.State) bool) {
		for e, state := range h.Replay() {
			if e.Request == nil {
				continue
			}
			for _, e.Request = range e.Request.Effects() {
				if !yield(e, state) {
					return
				}
			}
		}
	}
}
