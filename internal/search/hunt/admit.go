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
)

// askingLimit bounds the dry runs for one subject. An edit that was not asked about is tried all the same.
const askingLimit = 15 * time.Second

// admitted asks the server, with its CEL rules and the controller's webhooks, which edits it takes. It adds those of the name.
func (b *base) admitted(edits []edit) (taken []edit) {
	value := b.value
	value.Invariants, value.Steps = nil, []scenario.Step{settle}
	if needed := filter(b.others, func(o scenario.Object) bool { return !scenario.Names(o.Unstructured, b.subject.Unstructured) }); len(needed) > 0 {
		value.Steps = then(scenario.Creating(needed), settle)
	}
	longest, refusals := validation.DNS1123SubdomainMaxLength, map[int]string{}
	b.search.RunOnce(b.ground, value, runner.Job{Then: func(ctx context.Context, stage runner.Stage) {
		ctx, cancel := context.WithTimeout(ctx, askingLimit)
		defer cancel()
		refusal := b.dryRun(ctx, stage)
		if why, alarms := refusal(); why != "" || alarms {
			return // it is not the edits that the server minds
		}
		shortest := len(b.subject.GetName()) + 1
		longest = shortest + sort.Search(longest+1-shortest, func(n int) bool {
			why, _ := refusal(b.named(shortest + n))
			return why != ""
		}) - 1
		for i, e := range edits {
			if len(e.needs) > 0 {
				continue
			}
			if refusals[i], edits[i].alarms = refusal(e); edits[i].alarms {
				edits[i].rank = 0
			}
		}
	}})
	for i, e := range edits {
		if b.noteField(e, coverage.Untried, "", ""); refusals[i] == "" {
			taken = append(taken, e)
		}
	}
	secrets := redact.In(b.ground.Source.Sample, b.history)
	for i, e := range edits {
		if !slices.ContainsFunc(taken, func(other edit) bool { return slices.Equal(other.path, e.path) }) {
			b.noteField(e, coverage.AllRefused, secrets.Text(refusals[i]), "")
		}
	}
	if b.isReferred() || b.subject.GetName() == "" || strings.Contains(b.subject.GetName(), "${") {
		return taken
	}
	names := []edit{{path: path{"metadata", "name"}, value: b.subject.GetName() + ".v2", words: "a dot in its name"}}
	// A controller may well take the one and not the other: 63 is the most that a label holds.
	for _, length := range slices.Compact([]int{min(longest, validation.DNS1123LabelMaxLength), longest}) {
		if length > len(b.subject.GetName())+1 {
			names = append(names, b.named(length))
		}
	}
	for i := range names {
		names[i].rank = i / 2
	}
	return append(taken, names...)
}

// named gives the subject a name of some length.
func (b *base) named(length int) edit {
	name := (b.subject.GetName() + strings.Repeat("-with-a-long-name", length))[:length-1] + "x"
	return edit{path: path{"metadata", "name"}, value: name, words: fmt.Sprintf("a name of %d characters", length)}
}

// dryRun returns a function that says why the server would not create the subject with some edits, or "", and whether a webhook failed at it.
func (b *base) dryRun(ctx context.Context, stage runner.Stage) func(...edit) (why string, alarms bool) {
	config := stage.API.As(history.Setup)
	config.WarningHandler = rest.NoWarnings{}
	client, err := dynamic.NewForConfig(config)
	kind, known := stage.Log.Kinds().ForObject(b.subject.Unstructured)
	bound, bindErr := b.bound(stage)
	return func(edits ...edit) (string, bool) {
		if err != nil || bindErr != nil || !known || ctx.Err() != nil {
			return "", false
		}
		object := edited(bound, edits...)
		_, err := kind.Client(client, cmp.Or(object.GetNamespace(), stage.Log.Namespace())).Create(ctx, object.Unstructured, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		status, refused := errors.AsType[*apierrors.StatusError](err)
		if !refused || apierrors.IsAlreadyExists(err) {
			return "", false
		}
		if status.ErrStatus.Code >= http.StatusInternalServerError {
			return "", true
		}
		return status.ErrStatus.Message, false
	}
}

// bound is the subject with the values of its variables.
func (b *base) bound(stage runner.Stage) (scenario.Object, error) {
	value := b.value
	value.Invariants, value.Steps = nil, []scenario.Step{apply(b.subject)}
	source, err := b.ground.Source.Derive(value, b.ground.Source.File())
	if err != nil {
		return b.subject, err
	}
	bound, err := source.Bind(stage.Var)
	if err != nil {
		return b.subject, err
	}
	return (*bound.Steps[0].Apply)[0], nil
}
