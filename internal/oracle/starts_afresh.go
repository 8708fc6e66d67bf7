package oracle

import (
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle/snapshot"
)

// startsAfresh finds what an object inherits from a deleted one of the same name.
func startsAfresh(p *plot) ([]Departure, error) {
	again, ok := p.lastWrite(func(w userWrite) bool {
		return w.creates() && slices.ContainsFunc(p.writes, func(earlier userWrite) bool {
			return earlier.deletes && earlier.step < w.step && history.IDOf(earlier.after) == history.IDOf(w.after)
		})
	})
	if !ok {
		return nil, errors.New("no step creates an object again after it has gone")
	}
	fresh, err := p.fresh()
	if err != nil {
		return nil, unlessUnhealthy(err)
	}
	differences := p.againstFresh(fresh)
	if !p.sameInputs(differences) {
		return nil, nil
	}
	between := p.before(again.step)
	kept := filter(between.state.All(), func(o *unstructured.Unstructured) bool {
		return (history.Is(o, "Secret") || history.Is(o, "PersistentVolumeClaim")) && between.maker[o.GetUID()] != history.User &&
			between.maker[o.GetUID()] != history.Setup && len(o.GetOwnerReferences()) == 0
	})
	differences = childrenFirst(filter(differences, func(d Difference) bool {
		subject, _ := snapshot.Split(d.Key)
		return !p.end.isInput(d.Key) && !slices.ContainsFunc(kept, func(o *unstructured.Unstructured) bool { return between.Label(o) == subject })
	}))
	if len(differences) == 0 {
		return nil, nil
	}
	d := differences[0]
	works := p.lostReadiness(fresh[0]) == nil && p.end.Trouble() == ""
	return []Departure{Departure{Message: d.against("is", "a first "+again.after.GetKind()), Cause: d.Field(), Differences: differences}.perhaps(
		when(len(kept) > 0, quote(p.end.news(p.start(again.step), fresh...), statement.reserved)),
		when(len(kept) > 0 && works && d.Have != nil && between.facts()[d.Key] != d.Have, "that may follow from a claim or a Secret that was kept"),
		when(isFake(d.Key) && d.Want == nil && works, "what is outside the cluster may be kept on purpose"),
	)}, nil
}
