package convert

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// A test is what a command did in one namespace, with what it needed from outside.
type test struct {
	// namespace becomes the run's. It is "" for writes that no namespace needed.
	namespace string
	writes    []write
	calls     []Call
	// from and until enclose the test. gone is when its namespace was deleted, or forever.
	from, until, gone time.Duration
}

// split finds a session's tests.
func split(s Session, past *timeline) []*test {
	tests, outside := byNamespace(s.History, past)
	var stray []Call
	for _, c := range s.Calls {
		// A name may be used again, by a later test.
		if i := slices.IndexFunc(tests, func(t *test) bool { return t.namespace == c.Namespace && c.From < t.gone }); i >= 0 {
			t := tests[i]
			t.calls = append(t.calls, c)
		} else if !c.looks() || !slices.ContainsFunc(tests, func(t *test) bool { return t.namespace == c.Namespace }) {
			stray = append(stray, c)
		}
	}
	for _, t := range tests {
		t.until = t.end(tests)
	}
	tests = foldHelpers(tests, outside, s.History.Namespace)
	if len(tests) == 1 {
		tests[0].from = 0
	}
	if rest := share(tests, outside); len(rest) > 0 || len(tests) == 0 {
		tests = append(tests, &test{writes: rest, until: forever, gone: forever})
	}
	for _, t := range tests {
		slices.SortStableFunc(t.writes, byTime)
		t.writes = slices.CompactFunc(t.writes, func(a, b write) bool { return a.Request == b.Request })
	}
	for _, c := range stray {
		shareCall(tests, c)
	}
	return tests
}

// byNamespace starts a test for each namespace that the command made, and for those that it found empty.
// The other writes are to the cluster as a whole, or to namespaces that will be there on replay too.
func byNamespace(h *history.History, past *timeline) (tests []*test, outside []write) {
	open := map[string]*test{}
	for _, w := range writesIn(h, past) {
		name, toNamespace := w.home(), w.id.GroupKind == namespaceKind && w.stored()
		t := open[name]
		if toNamespace && w.creates() || t == nil && (name == h.Namespace || name == metav1.NamespaceDefault && !past.installedIn(name)) {
			t = &test{namespace: name, from: w.at, gone: forever}
			tests, open[name] = append(tests, t), t
		}
		switch {
		case t == nil:
			outside = append(outside, w)
		case t.gone != forever: // hurrying the namespace along
		case toNamespace && w.deletes():
			t.writes, t.gone = append(t.writes, w), w.at
		default:
			t.writes = append(t.writes, w)
		}
	}
	return tests, outside
}

// end is when the namespace was deleted, or else when the command went on to another test for good.
func (t *test) end(all []*test) time.Duration {
	last := t.writes[len(t.writes)-1].at
	for _, c := range t.calls {
		last = max(last, c.From)
	}
	if i := slices.IndexFunc(all, func(next *test) bool { return next.from > last }); i >= 0 {
		return min(t.gone, all[i].from)
	}
	return t.gone
}

// foldHelpers gives a namespace to the tests that refer to it, and takes it for no test of its own.
func foldHelpers(tests []*test, outside []write, runNamespace string) []*test {
	for _, helper := range slices.Backward(slices.Clone(tests)) {
		if helper.namespace == runNamespace { // no other name can stand for it
			continue
		}
		users := lists.Keep(tests, func(t *test) bool {
			return t != helper && t.from < helper.gone && helper.from < t.until && (mention(t.writes, helper.namespace) ||
				t.namespace == runNamespace && mention(helper.writes, runNamespace) ||
				slices.ContainsFunc(outside, func(w write) bool { return refersTo(w.Object, t.namespace) && refersTo(w.Object, helper.namespace) }))
		})
		for _, t := range users {
			if len(users) == 1 {
				t.from, t.until = min(t.from, helper.from), min(max(t.until, helper.until), t.gone)
			}
			t.writes = append(t.writes, lists.Keep(helper.writes, func(w write) bool { return w.at < t.until })...)
			t.calls = append(t.calls, lists.Keep(helper.calls, func(c Call) bool { return c.Until < t.until })...)
		}
		if len(users) > 0 {
			tests = lists.Keep(tests, func(t *test) bool { return t != helper })
		}
	}
	return tests
}

func mention(writes []write, namespace string) bool {
	return slices.ContainsFunc(writes, func(w write) bool { return refersTo(w.Object, namespace) })
}

// share gives each object from outside to the tests that may need it, and returns the writes that none does.
func share(tests []*test, outside []write) (rest []write) {
	for _, object := range byObject(outside) {
		var taken time.Duration
		for _, t := range needing(tests, object) {
			t.writes, taken = append(t.writes, lists.Keep(object, func(w write) bool { return w.at < t.until })...), max(taken, t.until)
		}
		if slices.ContainsFunc(object, func(w write) bool { return w.at >= taken && !w.removes() }) {
			rest = append(rest, object...)
		}
	}
	return rest
}

// byObject groups writes by object. One that is made again is another.
func byObject(writes []write) (all [][]write) {
	index := map[history.ObjectID]int{}
	for _, w := range writes {
		if _, known := index[w.id]; !known || w.creates() && w.stored() {
			index[w.id], all = len(all), append(all, nil)
		}
		all[index[w.id]] = append(all[index[w.id]], w)
	}
	return all
}

// needing picks, of the tests that ran while an object was there, those that it names, or else those that name it.
// An object that nothing names, or that was made before any of them, may be needed by all.
func needing(tests []*test, object []write) []*test {
	first, last, gone := object[0], object[len(object)-1], forever
	if first.creates() && last.removes() || !slices.ContainsFunc(object, write.stored) {
		gone = last.at
	}
	during := lists.Keep(tests, func(t *test) bool { return t.from <= gone && first.at < t.until })
	if named := lists.Keep(during, func(t *test) bool { return mention(object, t.namespace) }); len(named) > 0 {
		return named
	}
	naming := lists.Keep(during, func(t *test) bool {
		return slices.ContainsFunc(t.writes, func(w write) bool {
			return anyText(w.Object, "", func(_, text string) bool { return text == first.id.Name })
		})
	})
	if slices.ContainsFunc(naming, func(t *test) bool { return t.from <= first.at }) {
		return naming
	}
	return during
}

// shareCall gives a call outside every test's namespace to the tests that it may be part of.
func shareCall(tests []*test, c Call) {
	during := lists.Keep(tests, func(t *test) bool { return t.from <= c.Until && c.Until <= t.until })
	if len(during) == 0 && !c.looks() {
		during = tests[:1] // it must be named somewhere
	}
	for _, t := range during {
		if len(during) == 1 || !c.looks() || slices.ContainsFunc(t.writes, c.isAbout) {
			t.calls = append(t.calls, c)
		}
	}
}

// namesNothingElse reports whether the namespace's name can mean only the namespace, wherever it stands.
func (t *test) namesNothingElse() bool {
	return strings.ContainsAny(t.namespace, "-0123456789") && !slices.ContainsFunc(t.writes, func(w write) bool {
		return strings.Contains(w.id.Name, t.namespace) && (w.id.GroupKind != namespaceKind || w.id.Name != t.namespace)
	})
}
