package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/client-go/dynamic"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/suggest"
)

// recordLimit is far above the time that a write takes to reach the history.
const recordLimit = time.Minute

// A user takes the steps that write to the API server.
type user struct {
	run    *run
	client dynamic.Interface
	// applied has what was last applied to each object, so that the next apply can
	// drop fields, as kubectl's does.
	applied  map[string][]byte
	warnings []string
}

func newUser(r *run) (u *user, err error) {
	u = &user{run: r, applied: map[string][]byte{}}
	config := r.proxy.As(history.User)
	config.WarningHandler = u
	u.client, err = dynamic.NewForConfig(config)
	return u, err
}

// HandleWarningHeader keeps the server's warnings, such as of a field that it dropped.
func (u *user) HandleWarningHeader(_ int, _, text string) {
	if !slices.Contains(u.warnings, text) {
		u.warnings = append(u.warnings, text)
		u.run.result.Notes = []string{"the API server warned the user: " + strings.Join(u.warnings, "; ")}
	}
}

func (u *user) take(ctx context.Context, step *scenario.Step) (err error) {
	switch {
	case step.Patch != nil:
		kind, _ := u.kinds().Find(step.Patch.Kind)
		err = u.run.throughWebhooks(ctx, kind, false, func() error { return u.patch(ctx, step.Patch) })
	case step.Delete != nil:
		kind, _ := u.kinds().Find(step.Delete.Kind)
		err = u.run.throughWebhooks(ctx, kind, true, func() error { return u.delete(ctx, step.Delete) })
	default:
		for _, object := range *step.Apply {
			kind, _ := u.kinds().ForObject(object.Unstructured)
			if err = u.run.throughWebhooks(ctx, kind, false, func() error { return u.apply(ctx, object) }); err != nil {
				break
			}
		}
	}
	return outcome(step, err)
}

var (
	unreached = regexp.MustCompile(`failed calling webhook|conversion webhook for`)
	denied    = regexp.MustCompile(`admission webhook ".*" denied`)
)

// outcome decides whose fault an answer is.
func outcome(step *scenario.Step, err error) error {
	refusal, refused := errors.AsType[*apierrors.StatusError](err)
	if err != nil && !refused {
		return err
	}
	want := step.Refused
	switch {
	case want == nil && !refused:
		return nil
	case !refused:
		return broken(fmt.Sprintf("%s was accepted, want it refused", step))
	}
	code, message := int(refusal.ErrStatus.Code), refusal.ErrStatus.Message
	switch {
	case code == http.StatusNotFound && step.Apply == nil && (want == nil || want.Code != code):
		// The controller may be late to create it, or the name may be wrong. Either way no write was judged.
		return unmet(fmt.Sprintf("could not %s: %s", step, message))
	case want != nil && unreached.MatchString(message) && want.Code != code && (want.Message == "" || !strings.Contains(message, want.Message)):
		return unmet(fmt.Sprintf("%s was not judged by its webhook: %s", step, message))
	case want != nil && cmp.Or(want.Code, code) == code && strings.Contains(message, want.Message):
		return nil
	case want != nil:
		return broken(fmt.Sprintf("%s was refused with %d %q, want %d %q", step, code, message, cmp.Or(want.Code, code), want.Message))
	case unreached.MatchString(message) || denied.MatchString(message):
		// The controller is down, or its answer may depend on timing: the file need not be wrong.
		return unmet(fmt.Sprintf("could not %s: %s", step, message))
	case code >= http.StatusInternalServerError:
		return fmt.Errorf("%s: %s: %w", step.Pos, step, err)
	}
	return step.Pos.Mistakef("the API server refused to %s: %s", step, message)
}

func (u *user) kinds() (catalog kinds.Catalog) {
	u.run.log.View(func(state *history.State) { catalog = state.Kinds })
	return catalog
}

func (u *user) apply(ctx context.Context, object scenario.Object) error {
	kind, ok := u.kinds().ForObject(object.Unstructured)
	if !ok {
		return object.Pos.Mistakef("the cluster has no kind %s in %s%s", object.GetKind(), object.GetAPIVersion(), u.hint(object.GetKind()))
	}
	object.SetKind(kind.Name)
	client := kind.Client(u.client, cmp.Or(object.GetNamespace(), u.run.namespace))
	key := kind.GroupKind().String() + " " + object.GetNamespace() + "/" + object.GetName()
	wanted, _ := json.Marshal(object.Object) // unstructured values always marshal

	var written *unstructured.Unstructured
	live, err := u.get(ctx, client, object.GetName())
	if live == nil && err == nil {
		written, err = client.Create(ctx, object.Unstructured, metav1.CreateOptions{})
	} else if err == nil {
		var patch []byte
		current, _ := json.Marshal(live.Object)
		if patch, err = jsonmergepatch.CreateThreeWayJSONMergePatch(u.applied[key], wanted, current); err == nil {
			written, err = client.Patch(ctx, object.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
		}
	}
	if apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) {
		if now, err := u.get(ctx, client, object.GetName()); err == nil && (now == nil) != (live == nil) {
			return u.apply(ctx, object) // it went, or came, since it was read
		}
	}
	if err != nil {
		return err
	}
	u.applied[key] = wanted
	if kind.Name == kinds.CRD {
		if err := u.run.worker.recorder.Follow(ctx, written); err != nil {
			return err
		}
	}
	return u.awaitWrite(ctx, kind, live, written)
}

// get returns nil for an object that does not exist.
func (u *user) get(ctx context.Context, client dynamic.ResourceInterface, name string) (*unstructured.Unstructured, error) {
	if name == "" {
		return nil, nil
	}
	live, err := client.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return live, err
}

func (u *user) hint(kind string) string {
	if _, ok := u.kinds().Find(kind); ok {
		return "; check the apiVersion"
	}
	return cmp.Or(suggest.Hint(kind, u.kinds().Names()), "; add its CRD to the config's manifests")
}

// find returns the object that a step names, as it is now.
func (u *user) find(ctx context.Context, ref scenario.Ref) (kinds.Kind, dynamic.ResourceInterface, *unstructured.Unstructured, error) {
	kind, ok := u.kinds().Find(ref.Kind)
	if !ok {
		return kind, nil, nil, ref.Pos.Of("kind").Mistakef("the cluster has no kind %q%s", ref.Kind, u.hint(ref.Kind))
	}
	client := kind.Client(u.client, cmp.Or(ref.Namespace, u.run.namespace))
	live, err := client.Get(ctx, ref.Name, metav1.GetOptions{})
	return kind, client, live, err
}

func (u *user) patch(ctx context.Context, p *scenario.Patch) error {
	kind, client, live, err := u.find(ctx, p.Ref)
	if err != nil {
		return err
	}
	patch, _ := json.Marshal(p.Merge) // unstructured values always marshal
	written, err := client.Patch(ctx, p.Name, types.MergePatchType, patch, metav1.PatchOptions{}, strings.Fields(p.Subresource)...)
	if err != nil {
		return err
	}
	return u.awaitWrite(ctx, kind, live, written)
}

func (u *user) delete(ctx context.Context, d *scenario.Delete) error {
	kind, client, live, err := u.find(ctx, d.Ref)
	if err != nil {
		return err
	}
	policy := cmp.Or(metav1.DeletionPropagation(d.Propagation), metav1.DeletePropagationBackground)
	if err := client.Delete(ctx, d.Name, metav1.DeleteOptions{PropagationPolicy: &policy}); err != nil {
		return err
	}
	return u.awaitRecorded(ctx, kind, func(r *history.Revision) bool {
		return r.Object.GetUID() == live.GetUID() && (r.Deleted || r.Object.GetDeletionTimestamp() != nil)
	})
}

func (u *user) awaitWrite(ctx context.Context, kind kinds.Kind, before, written *unstructured.Unstructured) error {
	version := history.ParseVersion(written.GetResourceVersion())
	if version == 0 || (before != nil && before.GetResourceVersion() == written.GetResourceVersion()) {
		u.run.cursor.skip()
		return nil
	}
	return u.awaitRecorded(ctx, kind, func(r *history.Revision) bool { return r.Object.GetUID() == written.GetUID() && r.Version() >= version })
}

// awaitRecorded moves the cursor to a write, so that the next assertion cannot pass on the state before it.
func (u *user) awaitRecorded(ctx context.Context, kind kinds.Kind, wanted func(*history.Revision) bool) error {
	r := u.run
	isWanted := func(e history.Entry) bool { return e.Revision != nil && wanted(e.Revision) }
	if passed, _ := r.log.Since(0); !kind.Watchable || slices.ContainsFunc(passed[:r.cursor.read], isWanted) {
		return nil
	}
	for limit := r.log.Now() + recordLimit; ctx.Err() == nil && r.log.Now() < limit; {
		found, grew := r.cursor.advance(isWanted)
		if found {
			return nil
		}
		r.sleep(ctx, grew, limit)
	}
	return fmt.Errorf("a write to %s did not reach the history", kind.Resource)
}
