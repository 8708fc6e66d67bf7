package oracle

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/state"
)

// NothingCompared doubts a hunt that has a base.
const NothingCompared = "no story could be compared with the base"

// Unconfirmed doubts a search that ended with a suspect.
func Unconfirmed(file string) string {
	return "a suspect could be neither confirmed nor dismissed; run " + scenario.Display(file) + ", or give a larger --budget"
}

// WhyOnlyANote says why a hunt makes no finding of a failure, other than a crash, that came in some of its replays. It is "" if it does.
func WhyOnlyANote(reproduced, replays int) string {
	return cmp.Or(when(replays == 0, "there was no time left to confirm it"), when(reproduced < replays, "it does not happen every time"))
}

// ExplorationDoubts says why an exploration with no finding proves too little. failingCalls has, for each call, the outcomes of the
// faults that make it fail, with "" for one that was not tried. The others, such as delays, pass without testing how a failure is handled.
func ExplorationDoubts(all map[string]coverage.Outcome, failingCalls map[string][]coverage.Outcome, shard coverage.Shard) (doubts []string) {
	decided := func(outcomes []coverage.Outcome) bool { return slices.ContainsFunc(outcomes, coverage.Outcome.Decided) }
	if !decided(slices.Collect(maps.Values(all))) {
		return []string{"no fault was tried, fired and judged"}
	}
	failing := slices.Concat(slices.Collect(maps.Values(failingCalls))...)
	if len(failing) > 0 && !decided(failing) && (shard.Count == 0 || slices.Contains(failing, coverage.Undecided)) {
		return []string{"no fault that makes a call fail could be decided"}
	}
	for _, call := range slices.Sorted(maps.Keys(failingCalls)) {
		if outcomes := failingCalls[call]; slices.Contains(outcomes, coverage.Undecided) && !slices.Contains(outcomes, "") && !decided(outcomes) {
			doubts = append(doubts, "no fault that makes this call fail could be decided: "+call)
		}
	}
	return doubts
}

// HuntDoubts says why a hunt with no new finding proves too little: to pass, it must have looked. What
// depends on the other shards is asked only of the whole.
func HuntDoubts(c coverage.Hunt, whole bool) (doubts []string) {
	var obstacles, late []string
	hunted := 0
	for _, sample := range c.Samples {
		switch {
		case sample.Hunted:
			hunted++
		case sample.Named && sample.Why == "":
			late = append(late, sample.Name)
		case sample.Named:
			doubts = append(doubts, sample.String())
		case sample.Why != "":
			obstacles = append(obstacles, sample.String())
		}
	}
	if len(late) > 0 {
		return append(doubts, fmt.Sprintf("there was no time for %d of the %d samples, such as %s; name fewer, or give a larger --budget", len(late), len(c.Samples), late[0]))
	}
	if 2*hunted < len(c.Samples) && len(obstacles)+len(doubts)+hunted < len(c.Samples) {
		noTime := "there was no time for the other samples; name a few, or give a larger --budget"
		if hunted == 0 {
			noTime = "the time went on building and starting; hunt again, as builds are cached, or give a larger --budget"
		}
		obstacles = append(obstacles, noTime)
	}
	if 2*hunted < len(c.Samples) && len(obstacles) > 0 {
		if hunted > 0 {
			doubts = append(doubts, fmt.Sprintf("only %d of %d samples could be hunted", hunted, len(c.Samples)))
		}
		doubts = append(doubts, obstacles...)
	}
	if len(doubts) > 0 {
		return doubts
	}
	return storyDoubts(c, whole)
}

func storyDoubts(c coverage.Hunt, whole bool) (doubts []string) {
	judged, undecided := map[coverage.Family]int{}, map[coverage.Family][]coverage.Story{}
	for _, story := range c.Stories {
		if story.Outcome.Decided() && !story.Plain {
			judged[story.Family]++
		} else if !story.Outcome.Decided() && story.Outcome != coverage.Refused {
			undecided[story.Family] = append(undecided[story.Family], story)
		}
	}
	for _, family := range coverage.Families {
		switch {
		case judged[family] > 0 || !whole && len(judged) > 0:
		case c.Left[family] > 0:
			doubts = append(doubts, fmt.Sprintf("time ran out before a story of the family %q was judged; give a larger --budget", family))
		case len(undecided[family]) > 0:
			doubts = append(doubts, fmt.Sprintf("no story of the family %q could be judged; the first was %s", family, undecided[family][0]))
		}
	}
	if all := slices.Concat(slices.Collect(maps.Values(undecided))...); len(all) > c.Judged() {
		first := slices.MinFunc(all, func(a, b coverage.Story) int { return strings.Compare(a.Name, b.Name) })
		doubts = append(doubts, fmt.Sprintf("only %d of %d stories could be judged; one that could not was %s", c.Judged(), c.Judged()+len(all), first))
	}
	return doubts
}

// Ignored is what is wrong with an object that the controller has not taken up.
const Ignored = "the controller did nothing about it"

// TookUp reports whether the controller did anything about the user's objects.
func TookUp(h *history.History) bool { return h.HasActed() && len(state.Take(h).Subjects) > 0 }

// NotHuntable says why a sample whose plain run passed is still not fit to start from, or is "".
func NotHuntable(h *history.History) string {
	if trouble := state.Take(h).Trouble(); trouble != "" {
		return "it did not become healthy: " + trouble
	}
	return when(!TookUp(h), Ignored)
}

// Lacking says what the plain run of a sample shows to be missing from the set-up, or is "". What the
// controller does wrong for want of a right, a kind, a webhook, a service or an object that a sample names is no finding.
func Lacking(h *history.History, logs []history.LogLine) string {
	if kinds := MissingKinds(h, logs); len(kinds) > 0 {
		return kinds[0]
	}
	panicked := false
	for _, e := range h.Entries {
		r := e.Request
		switch {
		case e.Process != nil && e.Process.State == history.Panicked:
			panicked = true
		case e.Process != nil && e.Process.State == history.Exited && !panicked && h.Start(0) == len(h.Entries):
			return "the controller exits before it is given anything: " + e.Process.Detail
		case r == nil || r.Answer == nil:
		case r.Actor == history.Controller && r.Answer.Cause == history.RBAC && !r.IsForEvents(): // it does all its work without those
			return fmt.Sprintf("the controller's roles do not allow it to %s: %s", r, r.Answer.Message)
		case r.Answer.Cause == history.WebhookDown && !panicked:
			return "a webhook cannot be reached: " + r.Answer.Message
		}
	}
	if r := neverAdmitted(h); r != nil {
		return fmt.Sprintf("the cluster does not let the controller %s: %s", r, r.Answer.Message)
	}
	if calls := h.Unanswered(); len(calls) > 0 {
		return "no fake answered " + calls[0].Asked()
	}
	return watchedElsewhere(h)
}

// neverAdmitted returns a write that Kubernetes' own admission forbade to the end, as it does a pod whose account or priority class is missing.
func neverAdmitted(h *history.History) *history.Request {
	streaks := Streaks(h, func(e history.Entry) (counts, fails bool) {
		r := e.Request
		return r.ToAPI() && r.Verb == "create" && !r.Chatter(), r.Answer.Code == http.StatusForbidden && r.Answer.Cause == ""
	})
	if len(streaks) == 0 {
		return nil
	}
	return streaks[0][0]
}
