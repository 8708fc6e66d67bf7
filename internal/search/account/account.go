// Package account puts a failed run into words that a maintainer can send as they are.
package account

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
	"github.com/unsettle-k8s/unsettle/internal/state"
)

var (
	filePlace = regexp.MustCompile(` \(\S+:\d+\)$`)
	inFake    = regexp.MustCompile(`^fakes\.(\S+) `)
	// Two values that are hidden by the same mark would read as no change.
	bothHidden = strings.NewReplacer(`from "`+redact.Mark+`" to "`+redact.Mark+`"`, "from one hidden value to another")
)

// Of tells of a run by its first failure. The story is the one that the run played, or else the zero value.
func Of(r *finished.Run, played story.Story, secrets *redact.Secrets) coverage.Account {
	first, s := r.Failures()[0], r.Source.Sample
	rule, steps := ruleOf(first.Invariant, s), newScript(s, played)

	triggers := rule.trigger
	if triggers == nil {
		triggers = steps.triggers(stepsBefore(first, r.History))
	}
	// A mark may be longer than the secret, so secrets are hidden before a title is measured.
	hidden := func(texts []string) []string { return lists.Map(texts, secrets.Text) }
	a := coverage.Account{
		Title: title(hidden(first.Outcome), hidden(rule.outcome), hidden(triggers)),
		Check: first.Invariant, Harm: first.Harm(r.History), Cause: secrets.Text(r.Symptoms()[0]),
		Did:      hidden(steps.sentences()),
		Expected: secrets.Text(rule.expected), Actual: bothHidden.Replace(secrets.Text(actualOf(first, played))), Matters: rule.matters,
		Run: r.Dir,
	}
	if a.Check == oracle.State {
		a.Matters += " " + harms[a.Harm]
	}
	for _, d := range first.Differences {
		a.Differences = append(a.Differences, Difference(d, secrets))
	}
	return a
}

// Difference is one as a report shows it.
func Difference(d state.Difference, secrets *redact.Secrets) coverage.Difference {
	object, field := state.Split(secrets.Text(d.Key))
	shown := coverage.Difference{Object: object, Field: field, Expected: show(d.Want, secrets), Actual: show(d.Have, secrets)}
	want, wantsText := d.Want.(string)
	have, hasText := d.Have.(string)
	if shown.Expected == shown.Actual && wantsText && hasText {
		shown.Expected, shown.Actual = whereTheyPart(secrets.Text(want), secrets.Text(have))
	}
	if shown.Expected == shown.Actual {
		shown.Expected, shown.Actual = "(a value that is not shown in full)", "(another)"
	}
	return shown
}

// whereTheyPart shows two long texts from just before their first difference. A secret that was cut could no longer be hidden.
func whereTheyPart(hiddenA, hiddenB string) (string, string) {
	const context = 30
	same := history.SharedStart(hiddenA, hiddenB)
	shared := []rune(hiddenA[:same])
	lead := "..." + string(shared[max(0, len(shared)-context):])
	return history.Show(lead + hiddenA[same:]), history.Show(lead + hiddenB[same:])
}

// actualOf is a violation's message, for a reader who has not seen the scenario.
func actualOf(v oracle.Violation, played story.Story) string {
	message, _, _ := strings.Cut(v.Message, "\n")
	if v.Invariant == oracle.State && len(played.Names(story.Fault)) > 0 && len(v.Differences) > 0 && !v.Differences[0].IsCount() {
		message = v.Differences[0].Against("a run with no fault")
	}
	return inFake.ReplaceAllString(filePlace.ReplaceAllString(message, ""), "in the outside service $1, ")
}

// stepsBefore counts the steps that had begun when a violation came. No later one can be its trigger.
func stepsBefore(v oracle.Violation, h *history.History) int {
	return lists.Count(h.Entries, func(e history.Entry) bool {
		return e.Step != nil && !e.Step.Failed() && e.At <= cmp.Or(v.At, h.End)
	})
}

// show renders one side of a difference. What is no value is in brackets.
func show(value any, secrets *redact.Secrets) string {
	words, isWords := value.(oracle.Words)
	object, isObject := value.(map[string]any)
	_, isSecret := value.(state.Secret)
	switch {
	case isWords:
		return "(" + secrets.Text(string(words)) + ")"
	case isSecret:
		return "(a secret value)"
	case value == nil:
		return "(missing)"
	case value == state.Exists:
		return "(exists)"
	case isObject && len(object) > 0:
		return secrets.Text(fieldsOf(object))
	}
	return secrets.Text(history.Show(value))
}

// shownFields bounds those of an object, such as a status.
const shownFields = 10

// fieldsOf leaves out times and empty text, which would crowd out the rest.
func fieldsOf(object map[string]any) string {
	var fields []string
	for _, leaf := range history.Diff(nil, object) {
		if !strings.HasSuffix(leaf.Path, "Time") && !strings.HasSuffix(leaf.Path, "].type") && leaf.To != "" {
			fields = append(fields, leaf.Path+": "+history.Show(leaf.To))
		}
	}
	if more := len(fields) - shownFields; more > 0 {
		fields = append(fields[:shownFields], fmt.Sprint("and ", more, " more"))
	}
	return strings.Join(fields, ", ")
}

// A script is the steps of a scenario, with the story that they were laid out from.
type script struct {
	*scenario.Scenario
	story story.Story
	// subject is the kind that it is about.
	subject string
}

// newScript takes the story's subject or, for a user's scenario, the custom kind that comes last.
func newScript(s *scenario.Scenario, played story.Story) script {
	if played.Subject.Unstructured != nil {
		return script{s, played, played.Subject.GetKind()}
	}
	var kinds []string
	for _, o := range applied(s.Steps) {
		if scenario.IsCustom(o.Unstructured) {
			kinds = lists.Add(kinds, o.GetKind())
		}
	}
	slices.Reverse(kinds)
	return script{s, played, cmp.Or(kinds...)}
}
