package account

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/values"
)

// fewestRepeats is how many patches of one field in a row are told as one.
const fewestRepeats = 3

// A deed is a step, with the waits that follow it.
type deed struct {
	text string
	// field is set for a patch.
	field string
	// until is what is then waited for, and passes the time that is let pass.
	until  string
	passes time.Duration
}

func (d deed) String() string {
	switch {
	case d.passes > 0:
		return fmt.Sprintf("%s, and let %s pass.", d.text, history.Span(d.passes))
	case d.until != "":
		return d.text + ", and wait until " + d.until + "."
	}
	return d.text + "."
}

// sentences tell the steps as one would take them by hand. The scenario has the exact ones.
func (s script) sentences() (sentences []string) {
	for _, injection := range s.Admission {
		sentences = append(sentences, "Have an admission webhook add "+additionOf(injection)+".")
	}
	deeds := s.deeds()
	for len(deeds) > 0 {
		alike := 1
		for alike < len(deeds) && deeds[0].field != "" && deeds[alike].field == deeds[0].field {
			alike++
		}
		sentences = append(sentences, deeds[0].String())
		if alike < fewestRepeats {
			alike = 1
		} else {
			sentences = append(sentences, fmt.Sprintf("Change that field %d more times.", alike-1))
		}
		deeds = deeds[alike:]
	}
	return sentences
}

func additionOf(i scenario.Injection) string {
	var parts []string
	for _, c := range i.InitContainers {
		parts = append(parts, "the init container "+c.Name)
	}
	for _, c := range i.Containers {
		parts = append(parts, "the container "+c.Name)
	}
	return cmp.Or(strings.Join(parts, " and "), "some fields") + " to each " + cmp.Or(i.Kind, "Pod")
}

func (s script) deeds() (deeds []deed) {
	for i, step := range s.Steps {
		waits := step.Settle != nil || step.Advance > 0
		if waits && len(deeds) == 0 {
			deeds = append(deeds, deed{text: "Start the controller"})
		}
		if waits {
			last := &deeds[len(deeds)-1]
			last.until, last.passes = cmp.Or(last.until, "the controller is idle"), last.passes+time.Duration(step.Advance)
			continue
		}
		if i > 0 && s.Steps[i-1].Delete != nil && isGone.MatchString(step.String()) {
			deeds[len(deeds)-1].until = "it has gone"
			continue
		}
		d := deed{text: s.imperative(s.Steps[:i], step)}
		if step.Patch != nil {
			d.field = fmt.Sprint(step.Patch.Ref, patchedPath(step.Patch))
		}
		deeds = append(deeds, d)
	}
	return deeds
}

// isGone fits the assertion with which a story waits for a deletion.
var isGone = regexp.MustCompile(`^assert get\('([^']+)', '([^']+)'\) == null$`)

func (s script) imperative(before []scenario.Step, step scenario.Step) string {
	text := step.String()
	switch {
	case step.Apply != nil:
		return s.applying(before, *step.Apply)
	case step.Patch != nil:
		return patching(step.Patch)
	case step.Delete != nil && step.Delete.Propagation != "":
		return fmt.Sprintf("Delete %s with --cascade=%s", step.Delete.Ref, strings.ToLower(string(step.Delete.Propagation)))
	case step.Inject != nil && step.Inject.Then != "":
		held := *step.Inject
		held.Then = ""
		return "Inject a fault: " + s.faultClauses(&held)[0] + extentOf(&held) + ". When the fault ends, " + s.faultClauses(step.Inject)[0]
	case step.Inject != nil:
		return "Inject a fault: " + s.faultClauses(step.Inject)[0] + extentOf(step.Inject)
	case step.Heal != "":
		return "End the fault" + s.whichFault(step.Heal)
	case step.Await != nil && step.Await.Fault != "" && step.Await.Ended:
		return "Wait for the end of the fault" + s.whichFault(step.Await.Fault)
	case step.Await != nil && step.Await.Fault != "":
		return "Wait for the fault" + s.whichFault(step.Await.Fault) + " to strike"
	case isGone.MatchString(text):
		return isGone.ReplaceAllString(text, "Wait until $1/$2 has gone")
	case step.Assert != nil && text == "assert true":
		return "Wait for " + history.Span(time.Duration(step.Assert.For))
	case step.Assert != nil && step.Assert.Expr != nil:
		return "Check that `" + strings.TrimPrefix(text, "assert ") + "`"
	case step.Assert != nil:
		return "Check that " + step.Assert.Resource.String() + " is as the scenario says"
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

func (s script) applying(before []scenario.Step, objects scenario.Objects) string {
	last := objects[len(objects)-1].Unstructured
	if scenario.ObjectsAfter(before, s.Kinds).Index(last) >= 0 {
		return "Apply a changed " + objects.String()
	}
	text := "Create " + objects.String()
	if applied(before).Index(last) >= 0 {
		return text + " again"
	}
	if inputs := s.inputs(); len(inputs) > 0 && last.GetKind() == s.subject {
		text += " with " + strings.Join(lists.Map(inputs, inputOf), " and ")
	}
	return text
}

func inputOf(e values.Edit) string {
	if e.Words != "" || e.Value == nil {
		return e.String()
	}
	return e.Path.String() + " set to " + history.Show(e.Value)
}

func patching(patch *scenario.Patch) string {
	switch path, value := patched(patch); {
	case len(path) == 0:
		return fmt.Sprintf("Patch %s with %s", patch.Ref, history.Show(value))
	case value == nil:
		return fmt.Sprintf("Remove %s from %s", path, patch.Ref)
	default:
		return fmt.Sprintf("Set %s of %s to %s", path, patch.Ref, history.Show(value))
	}
}

func extentOf(f *scenario.Fault) (text string) {
	switch limit := f.Limit(); {
	case f.For > 0:
		text = ", for " + history.Span(time.Duration(f.For))
	case limit == scenario.All:
		text = ", from now on"
	case limit == 1:
		text = ", once"
	default:
		text = fmt.Sprintf(", %d times", limit)
	}
	if f.Match.Where != nil {
		text += ", where `" + strings.Join(strings.Fields(f.Match.Where.Source), " ") + "`"
	}
	return text
}

// whichFault tells one fault from the others, if there are any.
func (s script) whichFault(name string) string {
	injections := lists.Keep(s.Steps, func(step scenario.Step) bool { return step.Inject != nil })
	for _, step := range injections {
		if step.Inject.Name == name && len(injections) > 1 {
			return " in which " + s.faultClauses(step.Inject)[0]
		}
	}
	return ""
}
