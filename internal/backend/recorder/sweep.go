package recorder

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/unsettle-k8s/unsettle/internal/backend/cluster"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/lists"
)

const (
	sweepLimit = time.Minute
	// sharedSweepLimit is longer, as real pods and volumes are waited for.
	sharedSweepLimit = 3 * time.Minute
)

var errStaleKind = errors.New("the garbage collector and the watches would still know its kind")

// Sweep ends the run's log, removes what the run created and restores what it
// changed. After an error the cluster is not fit for another run.
func (r *Recorder) Sweep(ctx context.Context) error {
	limit := sweepLimit
	if r.shared {
		limit = sharedSweepLimit
		defer r.scope.stopReading()
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	r.mu.Lock()
	own := r.run.namespace
	r.swept[own] = true
	r.run = nil
	r.mu.Unlock()
	err := r.removeAll(ctx, own, func(*unstructured.Unstructured) bool { return true })
	if err == nil || r.shared && errors.Is(err, errStaleKind) {
		return errors.Join(r.restore(ctx), err)
	}
	return err
}

// Clear removes what the run has created, as far as it fits, while the run goes on.
func (r *Recorder) Clear(ctx context.Context, fits func(*unstructured.Unstructured) bool) error {
	return r.removeAll(ctx, "", fits)
}

// removeAll takes all the Events of the namespace own at once.
func (r *Recorder) removeAll(ctx context.Context, own string, fits func(*unstructured.Unstructured) bool) error {
	remove := r.remove
	if r.shared {
		remove = r.removeGently
	}
	// Each revision is dealt with once. If that is not the end of it, a newer one will come.
	handled := map[string]bool{}
	var unfit error
	for {
		leftovers, changed := r.leftovers()
		leftovers = lists.Keep(leftovers, fits)
		if len(leftovers) == 0 {
			return unfit
		}
		// A namespace is closed first, so that nothing is created in it, and removed last.
		onlyNamespaces := !slices.ContainsFunc(leftovers, func(o *unstructured.Unstructured) bool { return !isNamespace(o) })
		for _, object := range leftovers {
			if history.Is(object, "Event") && !r.shared && object.GetNamespace() == own && !handled[object.GetResourceVersion()] {
				if err := r.removeEvents(ctx, leftovers, object, handled); err != nil {
					return err
				}
			}
			closed := isNamespace(object) && object.GetDeletionTimestamp() != nil
			if handled[object.GetResourceVersion()] || (closed && !onlyNamespaces) {
				continue
			}
			handled[object.GetResourceVersion()] = true
			if object.GetKind() == kinds.CRD {
				unfit = fmt.Errorf("removing %s: %w", history.Label(object), errStaleKind)
				if !r.shared {
					return unfit // the whole cluster goes instead
				}
			}
			if err := remove(ctx, object); err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
				return fmt.Errorf("removing %s: %w", history.Label(object), err)
			}
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return fmt.Errorf("%s would not go: %w", history.Label(leftovers[0]), ctx.Err())
		}
	}
}

// removeEvents takes all of a namespace's in one request, as they are most of what a run leaves.
func (r *Recorder) removeEvents(ctx context.Context, leftovers []*unstructured.Unstructured, first *unstructured.Unstructured, handled map[string]bool) error {
	for _, o := range leftovers {
		if history.Is(o, "Event") && o.GetNamespace() == first.GetNamespace() && len(o.GetFinalizers()) == 0 {
			handled[o.GetResourceVersion()] = true
		}
	}
	return r.clientFor(first).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
}

func isNamespace(object *unstructured.Unstructured) bool {
	return object.GetKind() == "Namespace" && object.GetAPIVersion() == "v1"
}

// leftovers lists the objects that runs have created, in the order in which to remove them.
func (r *Recorder) leftovers() (objects []*unstructured.Unstructured, changed <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for k, object := range r.objects {
		if r.shared && r.scope.created(object) || !r.shared && r.original[k] == nil {
			objects = append(objects, object)
		}
	}
	rank := func(o *unstructured.Unstructured) int {
		switch {
		case o.GroupVersionKind().Group == "admissionregistration.k8s.io": // could refuse the other removals
			return 0
		case isNamespace(o):
			return 1
		case len(o.GetOwnerReferences()) > 0: // before its owner, to spare the garbage collector
			return 2
		}
		return 3
	}
	slices.SortFunc(objects, func(a, b *unstructured.Unstructured) int { return rank(a) - rank(b) })
	return objects, r.changed
}

func (r *Recorder) clientFor(object *unstructured.Unstructured) dynamic.ResourceInterface {
	r.mu.Lock()
	defer r.mu.Unlock()
	// The version in which it was recorded may no longer be served.
	i := slices.IndexFunc(r.served, func(k kinds.Kind) bool { return k.GroupKind() == keyOf(object).kind })
	return r.served[i].Client(r.client, object.GetNamespace())
}

// remove takes an object one step nearer to being gone, waiting for nobody: the
// controller and the kubelet have stopped, and the namespace controller takes 5 s.
func (r *Recorder) remove(ctx context.Context, object *unstructured.Unstructured) (err error) {
	client, terminating := r.clientFor(object), object.GetDeletionTimestamp() != nil
	switch {
	case terminating && len(object.GetFinalizers()) > 0:
		_, err = client.Patch(ctx, object.GetName(), types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
	case terminating && isNamespace(object):
		object = object.DeepCopy()
		unstructured.RemoveNestedField(object.Object, "spec")
		_, err = client.Update(ctx, object, metav1.UpdateOptions{}, "finalize")
	default:
		err = client.Delete(ctx, object.GetName(), metav1.DeleteOptions{
			GracePeriodSeconds: new(int64), PropagationPolicy: new(metav1.DeletePropagationBackground),
		})
	}
	return err
}

// restore writes back the installed objects that a run changed.
func (r *Recorder) restore(ctx context.Context) error {
	for k, original := range r.original {
		r.mu.Lock()
		kind, _ := r.served.ForObject(original)
		now, untouched := r.objects[k], r.shared && !r.scope.written[target{kind.GroupResource(), k.Namespace, k.Name}]
		r.mu.Unlock()
		if untouched && now != nil {
			continue // any change is another's
		}
		replaced := now == nil || now.GetUID() != original.GetUID()
		if replaced && !r.shared && cluster.ReplacesDefaultClass(original) {
			if err := r.createAgain(ctx, original.DeepCopy()); err != nil {
				return fmt.Errorf("restoring %s: %w", history.Label(original), err)
			}
			continue
		}
		if replaced || now.GetDeletionTimestamp() != nil {
			return fmt.Errorf("the run deleted %s", history.Label(original))
		}
		if len(history.Changes(original, now, nil)) == 0 {
			continue
		}
		// A controller that puts its own CA there does so in every run.
		if original.GetKind() == kinds.CRD && len(history.Changes(original, now, history.Ignored{"spec.conversion", "status.conditions", "status.observedGeneration"})) > 0 {
			return fmt.Errorf("the run changed %s", history.Label(original))
		}
		if err := r.writeBack(ctx, original.DeepCopy(), now.GetResourceVersion()); err != nil {
			return fmt.Errorf("restoring %s: %w", history.Label(original), err)
		}
	}
	return nil
}

// createAgain is for an object that nothing knows by its UID.
func (r *Recorder) createAgain(ctx context.Context, object *unstructured.Unstructured) error {
	client := r.clientFor(object)
	if err := client.Delete(ctx, object.GetName(), metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	object.SetResourceVersion("")
	written, err := client.Create(ctx, object, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	written.SetManagedFields(nil)
	r.original[keyOf(written)] = written
	return r.awaitRecorded(ctx, written)
}

func (r *Recorder) writeBack(ctx context.Context, object *unstructured.Unstructured, version string) error {
	client := r.clientFor(object)
	object.SetResourceVersion(version)
	written, err := client.Update(ctx, object, metav1.UpdateOptions{})
	if err == nil && !reflect.DeepEqual(object.Object["status"], written.Object["status"]) {
		object.SetResourceVersion(written.GetResourceVersion())
		written, err = client.UpdateStatus(ctx, object, metav1.UpdateOptions{})
	}
	if err != nil {
		return err
	}
	return r.awaitRecorded(ctx, written)
}

// awaitRecorded is needed as the next run begins from what is recorded.
func (r *Recorder) awaitRecorded(ctx context.Context, written *unstructured.Unstructured) error {
	for {
		r.mu.Lock()
		recorded, changed := r.objects[keyOf(written)], r.changed
		r.mu.Unlock()
		if recorded != nil && history.ParseVersion(recorded.GetResourceVersion()) >= history.ParseVersion(written.GetResourceVersion()) {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
