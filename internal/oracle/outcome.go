package oracle

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/state"
)

// An Outcome says what went wrong in a few words that can begin a title, as in "StatefulSet keeps the old image".
// It has several wordings, the fullest first. It names kinds and fields, and no object, value or trigger.
type Outcome []string

// Words stand in a Difference for a value that can only be described.
type Words string

func outcomef(format string, args ...any) Outcome { return Outcome{fmt.Sprintf(format, args...)} }

// fieldOutcome fills a format with the kind and the field that differ.
func fieldOutcome(format string, d state.Difference) (outcome Outcome) {
	kind, names := d.Kind(), FieldNames(d.Path())
	if d.InFake() {
		// What follows a collection's name is that of an item.
		collection, _, _ := strings.Cut(history.WithoutItems(d.Path()), ".")
		kind, names = "external "+strings.TrimPrefix(kind, "fakes."), []string{cmp.Or(collection, "state")}
	}
	for _, name := range names {
		outcome = append(outcome, fmt.Sprintf(format, kind, name))
	}
	return outcome
}

// stateOutcome tells how an end differs from that of a run which is taken to be right.
func stateOutcome(d state.Difference) Outcome {
	isWhole := d.Path() == "" && !d.InFake()
	switch {
	case isWhole && d.Have == nil:
		return outcomef("%s is missing", d.Kind())
	case isWhole:
		return outcomef("An extra %s is left behind", d.Kind())
	case d.IsCount():
		return outcomef("%s is %s too %s", d.Kind(), strings.TrimPrefix(d.Path(), "times "), howOften(d))
	case d.InFake() && d.Want == nil:
		return fieldOutcome("Controller orphans %[2]s in the %[1]s", d)
	case d.Have == nil:
		return fieldOutcome("%s lacks its %s", d)
	}
	return fieldOutcome("%s has the wrong %s", d)
}

func howOften(d state.Difference) string {
	have, _ := d.Have.(int64)
	if want, _ := d.Want.(int64); have < want {
		return "seldom"
	}
	return "often"
}

// rewriteOutcome tells of a change that the controller had no reason to make.
func rewriteOutcome(d state.Difference) Outcome {
	switch {
	case d.InFake():
		return fieldOutcome("%s has its %s changed", d)
	case d.Path() == "" && d.Want == nil:
		return outcomef("Controller creates another %s", d.Kind())
	case d.Path() == "":
		return outcomef("Controller deletes the %s", d.Kind())
	case inPodTemplate(d.Path()):
		return outcomef("%s's pods are replaced", d.Kind())
	}
	return fieldOutcome("Controller rewrites the %s's %s", d)
}

// requestOutcome fills a format with what a request does, as in "create the Deployment" or "list pods".
func requestOutcome(format string, r *history.Request, h *history.History) Outcome {
	action := r.Action()
	if kind, known := h.Kinds.Find(h.Kinds.Qualified(r.Resource, r.Group)); known && r.ToAPI() && r.IsWrite() {
		action = strings.TrimSpace(r.Verb + " the " + kind.Name + " " + r.Subresource)
	}
	return outcomef(format, action)
}

var (
	// wrapping fits the start of a path that says only where Kubernetes keeps such a field.
	wrapping  = regexp.MustCompile(`^(spec\.)?(template\.)?(spec\.|metadata\.)?((initC|c)ontainers\[.*?\]\.)?`)
	condition = regexp.MustCompile(`^status\.conditions\[(.*?)\]`)
)

// FieldNames has short names for a path, the fullest first: "resources.limits" and "resources" for that of a container's limits.
func FieldNames(path string) []string {
	if match := condition.FindStringSubmatch(path); match != nil {
		return []string{match[1] + " condition", "conditions"}
	}
	name, _, _ := strings.Cut(wrapping.ReplaceAllString(path, ""), "[")
	first, _, _ := strings.Cut(name, ".")
	return lists.Add([]string{name}, first)
}
