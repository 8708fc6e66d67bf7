package hunt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sort"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search/moves"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
	"github.com/unsettle-k8s/unsettle/internal/values"
)

// askingLimit bounds the dry runs for one subject. An edit that was not asked about is tried all the same.
const askingLimit = 15 * time.Second

// admitted asks the server, with its CEL rules and the controller's webhooks, which edits it takes, and at which a webhook fails. It adds those of the name.
func (h *hunt) admitted(t *task, edits []values.Edit) (taken, failWebhook []values.Edit) {
	subject, before := t.Story.Subject, t.Story
	before.Base.Invariants = nil
	before.Moves = append(slices.Clone(before.Moves[:slices.IndexFunc(before.Moves, func(m story.Move) bool { return m.Creates })]), story.Move{Waits: []scenario.Step{story.Settle}})
	longest, refusals := validation.DNS1123SubdomainMaxLength, make([]*metav1.Status, len(edits))
	r := h.search.Look(t.With(before), func(ctx context.Context, stage runner.Stage) {
		ctx, cancel := context.WithTimeout(ctx, askingLimit)
		defer cancel()
		refusal, err := dryRun(ctx, t, stage)
		if err != nil || refusal() != nil {
			return // it is not the edits that the server minds
		}
		shortest := len(subject.GetName()) + 1
		longest = shortest - 1 + sort.Search(longest+1-shortest, func(n int) bool { return refusal(named(subject, shortest+n)) != nil })
		for i, e := range edits {
			if len(e.Needs) == 0 {
				refusals[i] = refusal(e)
			}
		}
	})
	for i, e := range edits {
		h.books.noteField(t, e, coverage.Field{Effect: coverage.Untried})
		if refusals[i] == nil {
			taken = append(taken, e)
		} else if refusals[i].Code >= http.StatusInternalServerError {
			failWebhook = append(failWebhook, e)
		}
	}
	secrets := redact.In(r.Source.Sample, t.Healthy)
	for i, e := range edits {
		if !slices.ContainsFunc(slices.Concat(taken, failWebhook), func(other values.Edit) bool { return slices.Equal(other.Path, e.Path) }) {
			h.books.noteField(t, e, coverage.Field{Effect: coverage.AllRefused, Why: secrets.Text(refusals[i].Message)})
		}
	}
	if moves.IsReferred(t.Story) || subject.GetName() == "" || strings.Contains(subject.GetName(), "${") {
		return taken, failWebhook
	}
	taken = append(taken, values.Edit{Path: values.Name, Value: subject.GetName() + ".v2", Words: "a dot in its name"})
	// A controller may well take the one and not the other: 63 is the most that a label holds.
	for rank, length := range slices.Compact([]int{min(longest, validation.DNS1123LabelMaxLength), longest}) {
		if e := named(subject, length); length > len(subject.GetName())+1 {
			e.Rank = rank
			taken = append(taken, e)
		}
	}
	return taken, failWebhook
}

// named gives an object a name of some length.
func named(o scenario.Object, length int) values.Edit {
	name := (o.GetName() + strings.Repeat("-with-a-long-name", length))[:length-1] + "x"
	return values.Edit{Path: values.Name, Value: name, Words: fmt.Sprintf("a name of %d characters", length)}
}

// dryRun returns a function that says why the server would not create the subject with some edits, or returns nil.
func dryRun(ctx context.Context, t *task, stage runner.Stage) (func(...values.Edit) *metav1.Status, error) {
	value := t.Story.Base
	value.Invariants, value.Steps = nil, []scenario.Step{story.Apply(t.Story.Subject)}
	source, err := t.Source.Derive(value, t.Source.File())
	if err != nil {
		return nil, err
	}
	bound, err := source.Bind(stage.Var)
	if err != nil {
		return nil, err
	}
	config := stage.API.As(history.Setup)
	config.WarningHandler = rest.NoWarnings{}
	client, err := dynamic.NewForConfig(config)
	subject := (*bound.Steps[0].Apply)[0]
	kind, _ := stage.Log.Kinds().ForObject(subject.Unstructured) // the plain run created it
	return func(edits ...values.Edit) *metav1.Status {
		o := values.Edited(subject, edits...)
		_, err := kind.Client(client, cmp.Or(o.GetNamespace(), stage.Log.Namespace())).Create(ctx, o.Unstructured, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if status, refused := errors.AsType[*apierrors.StatusError](err); refused && !apierrors.IsAlreadyExists(err) {
			return &status.ErrStatus
		}
		return nil
	}, err
}
