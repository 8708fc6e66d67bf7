package step

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/suggest"
)

// recordLimit is far above the time that a write takes to reach the history.
const recordLimit = time.Minute

// A user takes the steps that write to the API server.
type user struct {
	client      dynamic.Interface
	log         *history.Log
	cursor      *cursor
	controllers Controllers
	followCRD   func(context.Context, *unstructured.Unstructured) error
	// applied has what was last applied to each object, so that the next apply can drop fields, as kubectl's does.
	applied map[types.UID][]byte
	notes   []string
}

func newUser(config *rest.Config, c *cursor, controllers Controllers, followCRD func(context.Context, *unstructured.Unstructured) error) (u *user, err error) {
	u = &user{log: c.log, cursor: c, controllers: controllers, followCRD: followCRD, applied: map[types.UID][]byte{}}
	config.WarningHandler = u
	u.client, err = dynamic.NewForConfig(config)
	return u, err
}

// HandleWarningHeader keeps the server's warnings, such as of a field that it dropped.
func (u *user) HandleWarningHeader(_ int, _, text string) {
	u.note("the API server warned the user: " + text)
}

func (u *user) note(text string) {
	u.notes = lists.Add(u.notes, text)
}

// write makes one of a step's requests, and decides whose fault a refusal is. what names the request.
func (u *user) write(ctx context.Context, step *scenario.Step, what string, kind kinds.Kind, send func() error) error {
	down, err := u.controllers.ThroughWebhooks(ctx, kind, step.Delete != nil, send)
	if err != nil && ctx.Err() == nil && step.Refused == nil && apierrors.IsInternalError(err) && failedByCountedFault(u.log.Entries()) {
		return u.write(ctx, step, what, kind, send)
	}
	if down != "" {
		return unmet(fmt.Sprintf("the webhooks of %s did not come back", down))
	}
	want := step.Refused
	refusal, refused := errors.AsType[*apierrors.StatusError](err)
	switch {
	case err == nil && want != nil:
		return broken(what + " was accepted, want it refused")
	case !refused:
		return err
	}
	code, message := int(refusal.ErrStatus.Code), refusal.ErrStatus.Message
	switch cause := history.CauseOf(code, message); {
	case code == http.StatusNotFound && step.Apply == nil && (want == nil || want.Code != code):
		// The controller may be late to create it, or the name may be wrong. Either way no write was judged.
		return unmet(fmt.Sprintf("could not %s: %s", what, message))
	case want != nil && cause == history.WebhookDown && want.Code != code && (want.Message == "" || !strings.Contains(message, want.Message)):
		return unmet(fmt.Sprintf("%s was not judged by its webhook: %s", what, message))
	case want != nil && cmp.Or(want.Code, code) == code && strings.Contains(message, want.Message):
		return nil
	case want != nil:
		return broken(fmt.Sprintf("%s was refused with %d %q, want %d %q", what, code, message, cmp.Or(want.Code, code), want.Message))
	case step.MayBeRefused && cause != history.WebhookDown && (code < http.StatusInternalServerError || cause == history.WebhookDenied):
		return declined(fmt.Sprintf("the API server refused to %s: %s", what, message))
	case cause == history.WebhookDown || cause == history.WebhookDenied:
		// The controller is down, or its answer may depend on timing: the file need not be wrong.
		return unmet(fmt.Sprintf("could not %s: %s", what, message))
	case code >= http.StatusInternalServerError:
		return fmt.Errorf("%s: %s: %w", step.Pos, what, err)
	}
	return step.Pos.Mistakef("the API server refused to %s: %s", what, message)
}

// tookEffect fails a write that the server took and dropped, as it drops a status that is sent with the
// rest of an object. A write that it dropped only in part, or that a webhook may have undone, gets a note.
func (u *user) tookEffect(what string, kind kinds.Kind, asked map[string]any, before, after *unstructured.Unstructured) error {
	const hint = "; a status needs a patch with `subresource: status`"
	lacks, statusLacks := oracle.Lacks(after, asked, kind.Schema), ""
	if status, _ := asked["status"].(map[string]any); len(status) > 0 {
		statusLacks = oracle.Lacks(after, map[string]any{"status": status}, kind.Schema)
	}
	switch unchanged := before != nil && before.GetResourceVersion() == after.GetResourceVersion(); {
	case unchanged && statusLacks != "":
		return unmet(fmt.Sprintf("%s changed nothing: %s%s", what, statusLacks, hint))
	case unchanged && lacks != "" && !u.controllers.Mutates():
		return unmet(fmt.Sprintf("%s changed nothing: %s", what, lacks))
	case unchanged && lacks != "":
		u.note(fmt.Sprintf("%s changed nothing: %s", what, lacks))
	case statusLacks != "":
		u.note(fmt.Sprintf("%s did not set the status: %s%s", what, statusLacks, hint))
	}
	return nil
}

func (u *user) hint(kind schema.GroupVersionKind) string {
	hint := suggest.Hint(kind.Kind, u.log.Kinds().Names())
	if _, ok := u.log.Kinds().Find(kind.Kind); ok {
		hint = "; check the apiVersion"
	}
	if offer := kinds.OfferStandIn(kind); offer != "" && hint != "" {
		return strings.TrimSuffix(hint, "?") + ", or " + offer
	} else if offer != "" {
		return "; " + offer
	}
	return cmp.Or(hint, "; add its CRD to the config's manifests")
}

// change makes a step's request about the object that it names, as that is now.
func (u *user) change(ctx context.Context, step *scenario.Step, ref scenario.Ref, send func(kinds.Kind, dynamic.ResourceInterface, *unstructured.Unstructured) error) error {
	kind, ok := u.log.Kinds().Find(ref.Kind)
	if !ok {
		return ref.Pos.Of("kind").Mistakef("the cluster has no kind %q%s", ref.Kind, u.hint(schema.ParseGroupKind(ref.Kind).WithVersion("")))
	}
	client := kind.Client(u.client, cmp.Or(ref.Namespace, u.log.Namespace()))
	return u.write(ctx, step, step.String(), kind, func() error {
		live, err := find(ctx, client, ref.Name)
		if err != nil {
			return err
		}
		return send(kind, client, live)
	})
}

func (u *user) awaitWrite(ctx context.Context, kind kinds.Kind, before, written *unstructured.Unstructured) error {
	version := history.ParseVersion(written.GetResourceVersion())
	if version == 0 || before != nil && before.GetResourceVersion() == written.GetResourceVersion() {
		u.cursor.skip()
		return nil
	}
	return u.awaitRecorded(ctx, kind, func(r *history.Revision) bool { return r.Object.GetUID() == written.GetUID() && r.Version() >= version })
}

// awaitRecorded moves the cursor to a write, so that the next assertion cannot pass on the state before it.
func (u *user) awaitRecorded(ctx context.Context, kind kinds.Kind, wanted func(*history.Revision) bool) error {
	entries := &reader{log: u.log}
	for limit := u.log.Now() + recordLimit; kind.Watchable; {
		grew := u.cursor.pull()
		if entries.find(func(e history.Entry) bool { return e.Revision != nil && wanted(e.Revision) }) {
			u.cursor.pull()
			u.cursor.moveTo(u.log.Entries()[entries.read-1].Revision.Version())
			break
		}
		if ctx.Err() != nil || u.log.Now() >= limit {
			return fmt.Errorf("a write to %s did not reach the history", kind.Resource)
		}
		u.log.Sleep(ctx, limit, grew)
	}
	return nil
}
