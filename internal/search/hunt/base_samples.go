package hunt

import (
	"path/filepath"
	"reflect"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/scaffold"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
)

// isWell reports whether a run passed, and left its subject healthy. It may be nil.
func isWell(r *finished.Run) bool {
	return r != nil && r.Verdict() == oracle.Pass && oracle.Declined(r.History) == "" && oracle.NotHuntable(r.History) == ""
}

func whyUnwell(r *finished.Run) string {
	if r.Verdict() == oracle.Violated {
		return "it breaks " + r.Failures()[0].Invariant
	} else if why := whyUndecided(r); why != "" {
		return why
	}
	return oracle.NotHuntable(r.History)
}

// sampleOfBase reads a subject from the base's version of its file.
func sampleOfBase(base *scenario.Scenario, file string, subject scenario.Object) (old scenario.Object, differs bool) {
	relative, err := filepath.Rel(base.Own.Dir, file)
	if err != nil {
		return old, false
	}
	file = filepath.Join(base.Config.Controllers[0].BaseDir, relative)
	for _, sample := range scaffold.SamplesAt([]string{file}, base.Config.Install.Objects).All {
		if sample.GetKind() == subject.GetKind() && (old.Unstructured == nil || sample.GetName() == subject.GetName()) {
			old = scenario.Object{Unstructured: sample.Unstructured}
		}
	}
	return old, old.Unstructured != nil && !reflect.DeepEqual(old.Object, subject.Object)
}

// whyUnfit says why a base, by its run of a sample, cannot show whether it has a bug. One that lacks the kind surely has none.
func whyUnfit(subject scenario.Object, onBase *finished.Run) string {
	if onBase == nil {
		return ""
	}
	_, hasKind := onBase.Source.Sample.Kinds.ForObject(subject.Unstructured)
	switch {
	case onBase.BadFile() && hasKind:
		return "it refuses the sample"
	case onBase.Err == nil && onBase.History != nil && oracle.NotHuntable(onBase.History) != "":
		return "the sample is not healthy there"
	}
	return ""
}

// takeSampleOfBase goes over to the base's version of a sample that the base refuses, such as for a new field, if both releases take that.
func (h *hunt) takeSampleOfBase(t *task, r *finished.Run) bool {
	if r.OnBase == nil || !r.OnBase.BadFile() || !slices.Contains(h.FromSamples, t.Source) {
		return false
	}
	old, differs := sampleOfBase(h.OnBase.Sample, t.Source.File(), t.Story.Subject)
	if !differs {
		return false
	}
	value, objects := t.Story.Scenario(), slices.Clone(t.Story.Samples)
	objects[objects.Index(t.Story.Subject.Unstructured)] = old
	value.Steps = scenario.Creating(objects)
	older := story.Creating(value, old, t.Source.Sample.Kinds, t.plain.Rest()...)
	if !isWell(h.search.Look(t.With(older), nil)) {
		return false
	}
	h.books.remark("the base refuses " + t.Label + ", so the stories start from the base's version of it")
	t.Story = older
	return true
}

// refusedSamples marks those that only the change makes invalid, so that the hunt does not pass without them.
func (h *hunt) refusedSamples() []coverage.Sample {
	samples := slices.Clone(h.Refused)
	for i, sample := range samples {
		if h.OnBase != nil && len(scaffold.SamplesAt([]string{sample.Name}, h.OnBase.Sample.Config.Install.Objects).Refused) == 0 {
			samples[i].Named = true
		}
	}
	return samples
}
