package oracle

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/expr"
)

// Each invariant reports only its first violation: later ones mostly follow from it.

func (j *judge) safety(i *scenario.Invariant) {
	switch {
	case i.Always != nil:
		j.always(i)
	case i.Never != nil:
		j.never(i)
	}
}

// subjects lists the objects that an invariant speaks of; with no `each`, one nil.
func subjects(i *scenario.Invariant, state *history.State) []*unstructured.Unstructured {
	if i.Each == "" {
		return []*unstructured.Unstructured{nil}
	}
	kind, _ := state.Kinds.Find(i.Each)
	return state.List(kind)
}

func (j *judge) applies(i *scenario.Invariant, vars expr.Vars) bool {
	if i.When == nil {
		return true
	}
	applies, err := i.When.Applies(vars)
	if err != nil {
		err = i.When.Pos.Mistakef("%v", err)
	}
	return j.noting(applies, err)
}

// about opens a message with the subject's name.
func about(self *unstructured.Unstructured) string {
	if self == nil {
		return ""
	}
	return history.Label(self) + " "
}

// always passes over a revision that lacks a field it reads, as every new object
// lacks its status. If all of them do, it has checked nothing, and says so.
func (j *judge) always(i *scenario.Invariant) {
	kind, _ := j.h.Kinds.Find(i.Each)
	checked, missing := false, ""
	for e, state := range j.h.Replay() {
		vars := expr.Vars{State: state}
		if !e.ChangesState() {
			continue
		}
		if i.Each != "" {
			if e.Revision == nil || e.Revision.Deleted || e.Revision.Object.GroupVersionKind().GroupKind() != kind.GroupKind() {
				continue
			}
			vars.Self = e.Revision.Object
		}
		if !j.applies(i, vars) {
			continue
		}
		switch holds, err := i.Always.Holds(vars); {
		case errors.Is(err, expr.ErrMissing):
			if missing == "" && (!i.Always.Reads("oldSelf") || state.Previous(vars.Self) != nil) {
				missing = about(vars.Self) + i.Always.Explain(vars)
			}
		case err != nil:
			j.noting(false, i.Always.Pos.Mistakef("%v", err))
			return
		case !holds:
			j.violatef(i.Name, e.At, "%s%s", about(vars.Self), i.Always.Explain(vars))
			return
		default:
			checked = true
		}
	}
	if !checked && missing != "" {
		j.doubtf("%s checked nothing, as what it reads never existed: %s", i.Name, missing)
	}
}

func (j *judge) eventually(i *scenario.Invariant, final *history.State) {
	for _, self := range subjects(i, final) {
		vars := expr.Vars{State: final, Self: self}
		if j.applies(i, vars) && !j.noting(i.Eventually.True(vars)) {
			j.violatef(i.Name, 0, "%s%s", about(self), i.Eventually.Explain(vars))
			return
		}
	}
}

// Vacuous has a warning for each `eventually` whose objects were all gone by the end. Included
// invariants get none: they serve many scenarios, and some of those rightly end with a delete.
func Vacuous(h *history.History, s *scenario.Scenario) (warnings []string) {
	for _, i := range s.Invariants {
		if i.Eventually != nil && i.Pos.File == s.Pos.File && len(subjects(&i, h.Final())) == 0 {
			warnings = append(warnings, fmt.Sprintf("%s checked nothing, as no %s was left at the end; put an `assert` before the delete", i.Name, i.Each))
		}
	}
	return warnings
}

// A trigger is a request that fitted `after`, for one subject.
type trigger struct {
	request *history.Request
	self    *unstructured.Unstructured
	at      time.Duration
}

func (j *judge) never(i *scenario.Invariant) {
	var triggers []trigger
	for e, state := range j.h.Replay() {
		r := e.Request
		if r == nil || (!i.Never.FitsKeys(r) && (i.After == nil || !i.After.FitsKeys(r))) {
			continue
		}
		for _, self := range subjects(i, state) {
			vars := expr.Vars{State: state, Self: self, Request: r}
			if j.forbids(i, &vars, e.At, triggers) {
				j.violatef(i.Name, e.At, "%s", forbidden(i, vars))
				return
			}
			if i.After != nil && r.Answer != nil && j.noting(i.After.Fits(vars)) {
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
		return j.noting(i.Never.Fits(*vars))
	}
	for _, t := range slices.Backward(triggers) {
		vars.Trigger = t.request
		if t.at <= at && (t.self == nil || t.self.GetUID() == vars.Self.GetUID()) && j.noting(i.Never.Fits(*vars)) {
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
		text += " while " + about(vars.Self) + i.When.Values(vars)
	}
	if i.Never.Where != nil {
		text += ", and " + i.Never.Where.Values(vars)
	}
	return text
}

func (j *judge) followedBy(i *scenario.Invariant) {
	var open []trigger
	for e, state := range j.h.Replay() {
		r := e.Request
		if r == nil {
			continue
		}
		open = slices.DeleteFunc(open, func(t trigger) bool {
			return j.noting(i.FollowedBy.Fits(expr.Vars{State: state, Self: t.self, Request: r, Trigger: t.request}))
		})
		if !i.After.FitsKeys(r) {
			continue
		}
		for _, self := range subjects(i, state) {
			if vars := (expr.Vars{State: state, Self: self, Request: r}); j.applies(i, vars) && j.noting(i.After.Fits(vars)) {
				open = append(open, trigger{r, self, e.At})
			}
		}
	}
	if len(open) > 0 {
		t := open[0]
		j.violatef(i.Name, 0, "%s%s at %.2fs was never followed by %s", about(t.self), t.request, t.at.Seconds(), i.FollowedBy)
	}
}
