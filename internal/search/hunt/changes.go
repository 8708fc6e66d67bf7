package hunt

import (
	"fmt"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search"
)

// as makes a story of one that has only its base, its edits and its rank. later is added to that.
func (s story) as(family coverage.Family, sort string, later int, write func(story) draft) story {
	s.family, s.sort, s.rank, s.write = family, sort, s.rank+later, write
	return s
}

// ends returns the two forms of the subject that a change goes between: without the story's edit, and with it.
func (s story) ends() (a, b scenario.Object) { return edited(s.subject, frames(s.edits)...), s.input() }

func (s story) changing(from, to scenario.Object) string {
	p := s.edits[0].path
	return fmt.Sprintf("%s changes from %s to %s", p, brief(p.in(from.Object)), brief(p.in(to.Object)))
}

// changes are from the sample to an input with one edit, and back. The edit is alone, as a
// controller that overlooks a field often brings it up to date along with another.
func changes(from story) []story {
	checks := []scenario.Check{scenario.FollowsSpec, scenario.TellsTheUser}
	there := from.as(coverage.Changes, "A to B", 0, func(s story) draft {
		a, b := s.ends()
		return draft{did: "after " + s.changing(a, b), steps: then(s.create(a), s.pause(), s.change(a, b)), checks: checks}
	})
	back := from.as(coverage.Changes, "A to B to A", 0, func(s story) draft {
		a, b := s.ends()
		return draft{did: "after " + s.changing(a, b) + " and back", steps: then(s.create(a), s.pause(), s.change(a, b), s.pause(), s.change(b, a)), checks: checks}
	})
	// Going there first tells nothing more, unless it takes that to see that the controller follows a reference.
	if !from.isReferred() {
		back.write = func(s story) draft {
			a, b := s.ends()
			return draft{did: "after " + s.changing(b, a), steps: then(s.create(b), s.pause(), s.change(b, a)), checks: checks}
		}
		back.sort = "B to A"
	}
	there.then = func(r *finished.Run) {
		if r.Verdict() != oracle.Pass || len(r.Departures) > 0 || oracle.Declined(r.History) != "" {
			return
		}
		next := from
		if !from.isNew(search.Signature(r.History)) {
			next.rank += 3
		}
		a, b := from.ends()
		from.planFaults(next.rank+1, "with a change of "+from.edits[0].String(), then(from.create(a), from.calm(from.change(a, b))...), b)
		from.plan(furtherChanges(next, checks)...)
	}
	return []story{there, back}
}

// furtherChanges are for an edit that the controller follows in the plain case.
func furtherChanges(from story, checks []scenario.Check) []story {
	stories := []story{from.as(coverage.Changes, "B straight after A", 2, func(s story) draft {
		a, b := s.ends()
		return draft{did: "after " + s.changing(a, b) + " as soon as it is created", steps: then(s.create(a), s.change(a, b)), checks: checks}
	})}
	if from.isReferred() {
		return stories
	}
	return append(stories,
		from.as(coverage.Changes, "A to B to A", 2, func(s story) draft {
			a, b := s.ends()
			return draft{did: "after " + s.changing(a, b) + " and back", steps: then(s.create(a), s.pause(), s.change(a, b), s.pause(), s.change(b, a)), checks: checks}
		}),
		from.as(coverage.Changes, "created again as B", 1, func(s story) draft {
			a, b := s.ends()
			return draft{
				did: "after it is deleted, and created again" + s.with(), checks: []scenario.Check{scenario.StartsAfresh},
				steps: slices.Concat(then(s.create(a), s.pause()), s.remove(a), []scenario.Step{settle, apply(b)}),
			}
		}),
	)
}

// recreations delete the subject, and create it again under the same name.
func recreations(from story) []story {
	if from.isReferred() {
		return nil
	}
	again := func(sort, did string, later int, between ...scenario.Step) story {
		return from.as(coverage.Changes, sort, later, func(s story) draft {
			input := s.input()
			return draft{
				did: s.after("%s", did), checks: []scenario.Check{scenario.StartsAfresh},
				steps: slices.Concat(then(s.create(input), s.pause()), s.remove(input), between, []scenario.Step{apply(input)}),
			}
		})
	}
	return []story{again("created again", "it is deleted and created again", 0, settle), again("created again at once", "it is deleted and at once created again", 1)}
}

// missingImage is in a domain that is reserved never to exist.
const missingImage = "registry.invalid/missing:1"

// brokenThenGood has an image that cannot be pulled, and then the sample's.
func (b *base) brokenThenGood(image path) []story {
	if len(b.plain.Pods) == 0 || b.isReferred() {
		return nil
	}
	from := story{base: b, edits: []edit{{path: image, value: missingImage}}}
	fault := scenario.Step{Inject: &scenario.Fault{Name: "no-such-image", Match: scenario.Match{Image: missingImage + "*"}, Do: "pull-error", Times: scenario.All, Permanent: true}}
	return []story{from.as(coverage.Changes, "broken, then good", 1, func(s story) draft {
		good, broken := s.ends()
		return draft{
			did: "after " + image.String() + " cannot be pulled, and is put right", checks: []scenario.Check{scenario.FollowsSpec},
			steps: then(then([]scenario.Step{fault}, s.create(broken)...), s.pause(), s.change(broken, good)),
		}
	})}
}
