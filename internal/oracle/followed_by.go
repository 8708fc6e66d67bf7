package oracle

import (
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/expr"
)

func (j *judge) followedBy(i *scenario.Invariant) {
	var open []trigger
	for e, state := range effects(j.h) {
		r := e.Request
		open = slices.DeleteFunc(open, func(t trigger) bool {
			return t.request.ID != r.ID && j.noting(i.FollowedBy.FitsEffect(expr.Vars{State: state, Self: t.self, Request: r, Trigger: t.request}))
		})
		if !i.After.FitsKeys(r) {
			continue
		}
		for _, self := range subjects(i, state) {
			if vars := (expr.Vars{State: state, Self: self, Request: r}); j.applies(i, vars) && j.noting(i.After.FitsEffect(vars)) {
				open = append(open, trigger{r, self, e.At})
			}
		}
	}
	if len(open) > 0 {
		t := open[0]
		j.violatef(i.Name, 0, "%s%s at %.2fs was never followed by %s", about(expr.Vars{State: j.final, Self: t.self}), t.request, t.at.Seconds(), i.FollowedBy)
	}
}
