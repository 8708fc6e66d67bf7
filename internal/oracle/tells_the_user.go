package oracle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// tellsTheUser finds trouble that neither a status nor an event shows.
func tellsTheUser(p *plot) (departures []Departure, err error) {
	subjects := filter(p.end.own, func(o *unstructured.Unstructured) bool {
		// If all of its children are refused, the controller may have written only to what it refers to.
		isSubject := slices.ContainsFunc(p.end.Subjects, func(s *unstructured.Unstructured) bool { return s == o || scenario.IsCustom(o) && scenario.Names(o, s) })
		_, hasStatus := p.s.Kinds.SchemaIn(o.GroupVersionKind()).Field("status")
		return isSubject && hasStatus && o.GetDeletionTimestamp() == nil
	})
	if len(subjects) == 0 {
		return nil, nil
	}
	// What a subject refers to is created before it.
	subject := subjects[0]
	if last, ok := p.lastWrite(func(w userWrite) bool { return slices.Contains(subjects, p.end.now(w.after)) }); ok {
		subject = p.end.now(last.after)
	}
	complaint := quote(p.end.said(0), statement.complains)
	if refused := p.end.refusal(); refused != nil && complaint == "" {
		// Whichever field was refused, one way of telling the user would cover it.
		cause := refused.Action()
		inMetadata := len(refused.Answer.Invalid) > 0 && strings.HasPrefix(refused.Answer.Invalid[0].Field, "metadata.")
		if refused.Verb == "create" && (inMetadata || blamesName(refused.Answer.Why(), subject)) {
			cause = "the name of a child"
		}
		departures = append(departures, p.silence(subject, describeRefusal(refused), cause))
	} else if event := p.end.podsRefused(); event != nil && complaint == "" && len(p.end.Pods) == 0 {
		why := text(event, "message")
		d := p.silence(subject, "the server refuses the pods ("+history.Shorten(longWord.ReplaceAllString(why[strings.Index(why, "is invalid")+len("is "):], "$1..."), 240)+")", "pods are refused")
		departures = append(departures, d.perhaps(when(claimOf(subject) == "" && len(statementsOf(subject)) > 0, "it does not claim to be ready")))
	}
	if fresh, err := p.fresh(); err == nil {
		departures = append(departures, p.silentOnPods(subject, fresh[0])...)
	} else if Needs(p.s).Fresh && len(p.end.Pods) > 0 {
		return departures, unlessUnhealthy(err)
	}
	return departures, nil
}

// blamesName reports whether a refusal quotes a name that few of Kubernetes' fields can hold. One check of the name would mend them all.
func blamesName(why string, subject *unstructured.Unstructured) bool {
	name := subject.GetName()
	return (strings.Contains(name, ".") || len(name) >= validation.DNS1123LabelMaxLength) && strings.Contains(why, `Invalid value: "`+name)
}

func (p *plot) silence(subject *unstructured.Unstructured, trouble, cause string) Departure {
	label, says := p.end.Label(subject), "and neither its status nor an event says so"
	if claim := claimOf(subject); claim != "" {
		says = "and it goes on saying " + claim
	}
	return Departure{
		Message: fmt.Sprintf("for %s %s, %s", history.Shorten(label, 60), trouble, says), Cause: cause,
		Differences: []Difference{{label + " status", summaryOf(subject), "word of the failure"}},
	}
}

func summaryOf(subject *unstructured.Unstructured) any {
	var texts []string
	for _, s := range statementsOf(subject) {
		texts = append(texts, s.text)
	}
	if len(texts) == 0 {
		return subject.Object["status"]
	}
	return strings.Join(texts, "; ")
}

// silentOnPods judges a subject whose pods keep failing by what its status does when they work.
func (p *plot) silentOnPods(subject *unstructured.Unstructured, fresh *Scene) []Departure {
	container, trouble := p.end.podTrouble()
	healthy := fresh.find(p.end.Label(subject))
	starting := fresh.whileStarting(healthy)
	if trouble == "" || starting == nil || len(history.Diff(starting.Object["status"], healthy.Object["status"])) == 0 {
		return nil
	}
	complaint := quote(p.end.said(0), statement.complains)
	d := p.silence(subject, trouble, "pods fail")
	switch {
	case claimOf(subject) != "":
		return []Departure{d.perhaps(
			complaint,
			when(claimOf(starting) == claimOf(healthy), "it says that before its pods are ready too"),
			when(slices.ContainsFunc(p.end.Pods, isReady), "other pods are ready"),
		)}
	case complaint != "":
	case subject.Object["status"] == nil && claimOf(healthy) != "":
		return []Departure{d}
	case container != "" && p.reportsOnlyMain(container, fresh):
		d.Message = fmt.Sprintf("for %s %s, and its status is that of an ordinary start, though it reports the same failure of the main container", p.end.Label(subject), trouble)
		d.Cause = "an injected container fails"
		return []Departure{d}
	}
	return nil
}

// podTrouble says how the pods keep failing.
func (s *Scene) podTrouble() (container, trouble string) {
	for _, pod := range s.Pods {
		if container, why := failureOf(pod); container != "" {
			return container, fmt.Sprintf("the container %s of Pod/%s is in %s", container, s.names.Name(pod.Name), why)
		} else if why != "" {
			return "", fmt.Sprintf("Pod/%s is %s", s.names.Name(pod.Name), why)
		}
	}
	for _, job := range ofKind(s.Children, "Job") {
		if slices.ContainsFunc(conditionsOf(job), func(c map[string]any) bool { return c["type"] == "Failed" && c["status"] == "True" }) {
			return "", s.Label(job) + " has failed"
		}
	}
	return "", ""
}

// whileStarting returns a subject as it was just before the first pod became ready, or nil.
func (s *Scene) whileStarting(subject *unstructured.Unstructured) (then *unstructured.Unstructured) {
	for _, e := range s.h.Entries {
		if r := e.Revision; r == nil || subject == nil {
			continue
		} else if r.Object.GetUID() == subject.GetUID() {
			then = r.Object
		} else if history.Is(r.Object, "Pod") && isReady(asPod(r.Object)) {
			return then
		}
	}
	return nil
}

// reportsOnlyMain reports whether the controller tells of the main container's failure, and has nothing to say of another's.
func (p *plot) reportsOnlyMain(container string, fresh *Scene) bool {
	contrast := cmp.Or(p.others.Contrast...)
	return contrast != nil && quote(SceneOf(contrast).news(0, fresh), statement.complains) != "" &&
		!slices.ContainsFunc(p.end.said(0), func(s statement) bool { return mentions(s.text, container) })
}

// Contrast returns the scenario with its faults moved from injected containers to the pod's main one, if it has any such.
func Contrast(value scenario.Scenario, fresh *history.History) (contrast scenario.Scenario, ok bool) {
	if fresh == nil {
		return contrast, false
	}
	injected := func(name string) bool {
		return slices.ContainsFunc(value.Admission, func(i scenario.Injection) bool {
			return slices.ContainsFunc(slices.Concat(i.InitContainers, i.Containers), func(c corev1.Container) bool { return c.Name == name })
		})
	}
	var main string
	for _, pod := range SceneOf(fresh).Pods {
		for _, c := range pod.Spec.Containers {
			main = cmp.Or(main, when(!injected(c.Name), c.Name))
		}
	}
	contrast = scenario.Scenario{Name: "contrast", Vars: value.Vars, Settings: value.Settings, Steps: slices.Clone(value.Steps)}
	for i, step := range contrast.Steps {
		if step.Inject != nil && injected(step.Inject.Match.Container) && main != "" {
			moved := *step.Inject
			moved.Match.Container, ok = main, true
			contrast.Steps[i].Inject = &moved
		}
	}
	return contrast, ok
}
