package oracle

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// orderFree finds what a late reference, a late pod or a service that was away has left different for good.
func orderFree(p *plot) ([]Departure, error) {
	lateWrite, wrote := p.lastWrite(func(w userWrite) bool { return w.own && !w.deletes && w.step > p.writes[0].step })
	fault := slices.IndexFunc(p.s.Steps, func(s scenario.Step) bool { return s.Inject != nil })
	if !wrote && fault < 0 {
		return nil, errors.New("nothing comes late: no step makes or changes an object after the first, and none injects a fault")
	}
	fresh, err := p.fresh()
	if err != nil {
		return nil, unlessUnhealthy(err)
	}
	differences := p.againstFresh(fresh)
	if !p.sameInputs(differences) {
		return nil, nil
	}
	differences = filter(differences, func(d Difference) bool { return !p.end.isInput(d.Key) })
	if fault >= 0 {
		return p.afterFault(fault, differences, fresh), nil
	}

	before := p.before(lateWrite.step)
	stale := childrenFirst(filter(differences, func(d Difference) bool { return d.Have == before.facts()[d.Key] }))
	if len(stale) == 0 {
		return nil, nil
	}
	label := p.end.Label(lateWrite.after)
	worked := before.Trouble() == "" && len(before.Children) >= len(fresh[0].Children) && p.lostReadiness(fresh[0]) == nil
	return []Departure{Departure{
		Message: stale[0].against("is still", "a run that had "+label+" from the start"), Differences: stale,
		Cause: lateWrite.after.GetKind() + cmp.Or(when(lateWrite.creates(), " comes late"), " changes"),
	}.perhaps(
		when(!lateWrite.creates(), "many controllers do not follow a change to an object that is only referred to"),
		when(worked, "it worked without "+label+", which may be optional"),
		quote(p.end.said(len(p.h.Entries)), func(s statement) bool { return finalWords.MatchString(s.text) }),
		p.stuckRollout(stale, differences),
	)}, nil
}

// afterFault lets a status keep a record of what happened, so long as the subject is ready again.
func (p *plot) afterFault(step int, differences []Difference, fresh []*Scene) []Departure {
	lasting := childrenFirst(differences)
	unready := p.lostReadiness(fresh[0])
	if len(lasting) == 0 || lasting[0].inStatus() && unready == nil {
		return nil
	}
	d := Departure{Message: lasting[0].against("is", "a run with no fault"), Cause: lasting[0].Field(), Differences: lasting}
	if lasting[0].inStatus() {
		d.Message, d.Cause = fmt.Sprintf("%s never becomes ready: %s", p.end.Label(unready), d.Message), unready.GetKind()+" is not ready"
		return []Departure{d.perhaps(quote(p.end.said(len(p.h.Entries)), func(s statement) bool { return finalWords.MatchString(s.text) }))}
	}
	return []Departure{d.perhaps(
		quote(p.end.news(p.start(step), fresh...), func(s statement) bool { return s.event || s.reserved() }),
		when(p.s.Steps[step].Inject.Match.Target() == scenario.OnPod && unready == nil, "it is ready, and may rightly have moved on"),
	)}
}

// lostReadiness returns a subject that says that it is ready in a fresh run, and does not at the end of this one.
func (p *plot) lostReadiness(fresh *Scene) *unstructured.Unstructured {
	for _, subject := range fresh.Subjects {
		if now := p.end.find(fresh.Label(subject)); now != nil && claimOf(subject) != "" && claimOf(now) == "" {
			return now
		}
	}
	return nil
}
