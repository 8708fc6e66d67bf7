package oracle

import (
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
)

func TestAHuntMustHaveLooked(t *testing.T) {
	type samples = []coverage.Sample
	hunted, refused, late := coverage.Sample{Name: "a", Hunted: true}, coverage.Sample{Name: "b", Why: "refused"}, coverage.Sample{Name: "c"}
	judged := func(families ...coverage.Family) (stories []coverage.Story) {
		for _, family := range families {
			stories = append(stories, coverage.Story{Family: family, Outcome: coverage.Passed})
		}
		return stories
	}
	all, left := judged(coverage.Families...), map[coverage.Family]int{coverage.Inputs: 100, coverage.Faults: 100}
	plain := coverage.Story{Family: coverage.Faults, Outcome: coverage.Passed, Plain: true}
	undecided := coverage.Story{Name: "u", Family: coverage.Time, Outcome: coverage.Undecided, Why: "why"}
	for name, c := range map[string]struct {
		hunt  coverage.Hunt
		shard bool
		want  string
	}{
		"a large operator, in part": {hunt: coverage.Hunt{Samples: samples{hunted, refused}, Stories: all, Left: left}},
		"most samples are refused":  {hunt: coverage.Hunt{Samples: samples{hunted, refused, refused}, Stories: all}, want: "only 1 of 3 samples could be hunted; b: refused"},
		"most were not reached":     {hunt: coverage.Hunt{Samples: samples{hunted, late, late}, Stories: all}, want: "there was no time for the other samples"},
		"none was reached":          {hunt: coverage.Hunt{Samples: samples{late, late}}, want: "the time went on building and starting"},
		"a named one is refused":    {hunt: coverage.Hunt{Samples: samples{hunted, hunted, {Name: "b", Why: "refused", Named: true}}, Stories: all}, want: "b: refused"},
		"named ones were not reached": {
			hunt: coverage.Hunt{Samples: samples{hunted, hunted, hunted, {Name: "c", Named: true}, {Name: "d", Named: true}}, Stories: all},
			want: "there was no time for 2 of the 5 samples, such as c; name fewer",
		},
		"a family had no turn":      {hunt: coverage.Hunt{Stories: append(judged(coverage.Inputs), plain), Left: left}, want: `before a story of the family "faults"`},
		"another shard may have it": {hunt: coverage.Hunt{Stories: judged(coverage.Inputs), Left: left}, shard: true},
		"a shard judged nothing":    {hunt: coverage.Hunt{Stories: []coverage.Story{plain}, Left: left}, shard: true, want: "time ran out"},
		"a family is undecided":     {hunt: coverage.Hunt{Stories: append(judged(coverage.Inputs), undecided)}, want: `no story of the family "time" could be judged`},
		"most stories are":          {hunt: coverage.Hunt{Stories: append(judged(coverage.Time), undecided, undecided)}, want: "only 1 of 3 stories"},
	} {
		if got := strings.Join(HuntDoubts(c.hunt, !c.shard), "; "); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestWhatTheSetUpLacks(t *testing.T) {
	s := load(t, "")
	process := func(state history.ProcessState) history.Entry {
		return history.Entry{Process: &history.Process{State: state}}
	}
	for name, c := range map[string]struct {
		timeline timeline
		want     string
	}{
		"a right":              {timeline{action, sent("create services a", history.Answer{Code: 403, Cause: history.RBAC})}, "roles do not allow it to create services a"},
		"only an Event":        {timeline{action, sent("create events a", history.Answer{Code: 403, Cause: history.RBAC})}, ""},
		"an account":           {timeline{action, sent("create pods a", history.Answer{Code: 403, Message: "no such account"})}, "does not let the controller create pods a: no such account"},
		"an account that came": {timeline{action, sent("create pods a", history.Answer{Code: 403}), sent("create pods a", accepted)}, ""},
		"a webhook":            {timeline{action, sent("create apps a", history.Answer{Code: 500, Cause: history.WebhookDown})}, "a webhook cannot be reached"},
		"a setting":            {timeline{process(history.Exited)}, "exits before it is given anything"},
		"nothing, in a loop":   {timeline{action, sent("update apps a", accepted)}.times(9), ""},
		"nothing, in a panic": {
			timeline{action, process(history.Panicked), sent("create apps a", history.Answer{Code: 500, Cause: history.WebhookDown}), process(history.Exited)}, "",
		},
	} {
		if got := Lacking(c.timeline.history(s, history.Quiet), nil); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestPanicsAreToldApart(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"nil map, at a/b.go:12", "index 3, at a/b.go:12", true},
		{"nil map, at a/b.go:12", "nil map, at a/b.go:13", false},
		{`E0102 10:00:01.1 7 x.go:1] panic="no colour"`, `E0102 10:00:09.2 8 x.go:1] panic="no colour"`, true},
		{`E0102 10:00:01.1 7 x.go:1] panic="no colour"`, `E0102 10:00:01.1 7 x.go:1] panic="no size"`, false},
	} {
		if (crashCause(c.a) == crashCause(c.b)) != c.same {
			t.Errorf("%q and %q: got %q and %q", c.a, c.b, crashCause(c.a), crashCause(c.b))
		}
	}
}

func TestUpkeepIsNoWorkOnASample(t *testing.T) {
	s := load(t, "")
	sample := by(history.User, app(""))
	certificate := sent("update mutatingwebhookconfigurations own", accepted)
	certificate.Request.Group = "admissionregistration.k8s.io"
	for name, c := range map[string]struct {
		timeline timeline
		want     string
	}{
		"a child":                   {timeline{action, sample, sent("create services a", accepted)}, ""},
		"a write at its start":      {timeline{sent("create secrets own", accepted), action, sample}, Ignored},
		"its webhook's certificate": {timeline{action, sample, certificate}, Ignored},
	} {
		if got := NotHuntable(c.timeline.history(s, history.Quiet)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
