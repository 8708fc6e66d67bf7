package convert

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// A builder writes the steps of one test.
type builder struct {
	*test
	past    *timeline
	kinds   kinds.Catalog
	renamer renamer

	steps    []scenario.Step
	comments []string
	// pending is the part of omitted that has yet to get a comment.
	omitted, pending []string
	longestWait      time.Duration
}

func (b *builder) add(step scenario.Step) {
	step.Comment = b.takeComment()
	b.steps = append(b.steps, step)
}

// omit names something that cannot be replayed, above the next step.
func (b *builder) omit(format string, args ...any) {
	what := fmt.Sprintf(format, args...)
	b.pending = lists.Add(b.pending, what)
	b.omitted = lists.Add(b.omitted, what)
}

func (b *builder) takeComment() (comment string) {
	if len(b.pending) > 0 {
		comment = "Not replayed: " + strings.Join(b.pending, "; ") + "."
	}
	b.pending = nil
	return comment
}

// write adds the step for a write, if it has one.
func (b *builder) write(w write) {
	if why := unreplayable(w); why != "" {
		b.omit("%s %s, %s", strings.TrimSpace(w.Verb+" "+w.Subresource), w.label(), why)
		return
	}
	var step scenario.Step
	if !w.accepted() {
		step.Refused = &scenario.Refusal{Code: w.Answer.Code}
	}
	switch own := w.id.GroupKind == namespaceKind && w.id.Name == b.namespace; {
	case w.deletes():
		step.Delete = &scenario.Delete{Ref: b.ref(w), Propagation: propagationOf(w)}
	case own && w.creates(): // the run makes it
		metadata := untyped.Map(manifestOf(w), "metadata")
		maps.DeleteFunc(metadata, func(key string, _ any) bool { return key != "labels" && key != "annotations" })
		if len(metadata) == 0 || step.Refused != nil {
			return
		}
		step.Patch = &scenario.Patch{Ref: b.ref(w), Merge: b.portable(w, map[string]any{"metadata": metadata})}
	case w.creates() || w.before == nil && step.Refused != nil && untyped.At(w.Object, "kind") != nil:
		step.Apply = scenario.NewObjects(&unstructured.Unstructured{Object: b.portable(w, manifestOf(w))})
	default:
		step.Patch = &scenario.Patch{Ref: b.ref(w), Merge: b.portable(w, patchOf(w))}
		if w.Subresource != "scale" || w.after == nil { // what a scale did to its object is plainer
			step.Patch.Subresource = w.Subresource
		}
		if len(step.Patch.Merge) == 0 {
			if step.Refused != nil {
				b.omit("%s %s, which was refused with %d", w.Verb, w.label(), w.Answer.Code)
			}
			return
		}
	}
	b.add(step)
}

// unreplayable says why no step can stand for a write, or "".
func unreplayable(w write) string {
	switch {
	case w.Answer == nil || w.Answer.Code == 0:
		return "which got no answer"
	case w.Answer.Code >= http.StatusInternalServerError || w.Answer.Cause == history.RBAC:
		return fmt.Sprintf("which failed with %d", w.Answer.Code)
	case w.DryRun && (w.accepted() || w.Answer.Code == http.StatusNotFound || w.Answer.Code == http.StatusConflict):
		return "which was a dry run"
	case w.Verb == "create" && w.Subresource != "":
		return "for which there is no step"
	}
	return ""
}

func propagationOf(w write) scenario.Propagation {
	if policy := untyped.Text(w.Object, "propagationPolicy"); policy != "Background" {
		return scenario.Propagation(policy)
	}
	return ""
}

func (b *builder) ref(w write) scenario.Ref {
	return scenario.Ref{Kind: b.kinds.Qualified(w.kind.Name, w.kind.Group), Name: b.name(w.id), Namespace: b.namespaceOf(w.id)}
}

// name is what an object will be called on replay, perhaps as a glob.
func (b *builder) name(id history.ObjectID) string {
	if id.GroupKind == namespaceKind && id.Name == b.namespace {
		return namespaceVar
	}
	return b.renamer.text("name", b.past.glob(id))
}

// namespaceOf is "" for the run's.
func (b *builder) namespaceOf(id history.ObjectID) string {
	if id.Namespace == b.namespace {
		return ""
	}
	return b.renamer.text("namespace", id.Namespace)
}

// portable returns a manifest or a patch without what holds only in the recorded session.
func (b *builder) portable(w write, fields map[string]any) map[string]any {
	if len(untyped.List(fields, "metadata", "ownerReferences")) > 0 {
		b.omit("the owner of %s, which is known by its UID", w.label())
		remove(fields, "metadata", "ownerReferences")
	}
	if b.dropUIDs(fields) {
		b.omit("a UID in %s", w.label())
	}
	if w.id.Namespace == b.namespace {
		remove(fields, "metadata", "namespace")
	}
	renamed, _ := b.renamer.value("", fields).(map[string]any)
	if texts, ok := fields["stringData"]; ok && w.kind.Name == "Secret" && w.kind.Group == "" {
		renamed["stringData"] = texts // a secret that is spelt in another way would not be hidden
	}
	return renamed
}

// dropUIDs removes the fields that hold the UID of a recorded object, and reports whether there were any.
func (b *builder) dropUIDs(value any) (dropped bool) {
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			if text, ok := field.(string); ok && text != "" && b.past.makers[types.UID(text)] != "" {
				delete(value, key)
				dropped = true
			}
			dropped = b.dropUIDs(field) || dropped
		}
	case []any:
		for _, item := range value {
			dropped = b.dropUIDs(item) || dropped
		}
	}
	return dropped
}
