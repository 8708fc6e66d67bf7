package step

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/dynamic"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// apply creates or updates objects as kubectl does. With `refused`, each of them must be.
func (u *user) apply(ctx context.Context, step *scenario.Step) error {
	for _, object := range *step.Apply {
		kind, ok := u.log.Kinds().ForObject(object.Unstructured)
		if !ok {
			return object.Pos.Mistakef("the cluster has no kind %s in %s%s", object.GetKind(), object.GetAPIVersion(), u.hint(object.GroupVersionKind()))
		}
		object.SetKind(kind.Name)
		what := "apply " + history.Label(object.Unstructured)
		if err := u.write(ctx, step, what, kind, func() error { return u.applyOne(ctx, what, kind, object.Unstructured, step.Refused == nil) }); err != nil {
			return err
		}
	}
	return nil
}

func (u *user) applyOne(ctx context.Context, what string, kind kinds.Kind, object *unstructured.Unstructured, wanted bool) error {
	client := kind.Client(u.client, cmp.Or(object.GetNamespace(), u.log.Namespace()))
	text, _ := json.Marshal(object.Object) // unstructured values always marshal
	var written *unstructured.Unstructured
	live, err := get(ctx, client, object.GetName())
	if live == nil && err == nil {
		written, err = client.Create(ctx, object, metav1.CreateOptions{})
	} else if err == nil {
		patchType, patch, patchErr := threeWay(u.applied[live.GetUID()], text, live, object.GroupVersionKind())
		if patchErr != nil {
			return apierrors.NewBadRequest(patchErr.Error()) // as the server would say of such an object
		}
		written, err = client.Patch(ctx, object.GetName(), patchType, patch, metav1.PatchOptions{})
	}
	if apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) {
		if now, err := get(ctx, client, object.GetName()); err == nil && (now == nil) != (live == nil) {
			return u.applyOne(ctx, what, kind, object, wanted) // it went, or came, since it was read
		}
	}
	if err != nil {
		return err
	}
	again := bytes.Equal(u.applied[written.GetUID()], text)
	u.applied[written.GetUID()] = text
	if kind.Name == kinds.CRD {
		err = u.followCRD(ctx, written)
	}
	if err == nil {
		err = u.awaitWrite(ctx, kind, live, written)
	}
	if err != nil || again || !wanted {
		return err
	}
	return u.tookEffect(what, kind, object.Object, live, written)
}

// threeWay makes kubectl's patch: for a built-in kind one that merges lists by their keys, and so spares what others have added.
func threeWay(last, wanted []byte, live *unstructured.Unstructured, kind schema.GroupVersionKind) (types.PatchType, []byte, error) {
	current, _ := json.Marshal(live.Object)
	typed, err := kinds.Scheme().New(kind)
	if err != nil || kind.Kind == kinds.CRD {
		patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(last, wanted, current)
		return types.MergePatchType, patch, err
	}
	fields, _ := strategicpatch.NewPatchMetaFromStruct(typed) // it is a struct
	patch, err := strategicpatch.CreateThreeWayMergePatch(last, wanted, current, fields, true)
	return types.StrategicMergePatchType, patch, err
}

// get returns nil for an object that does not exist.
func get(ctx context.Context, client dynamic.ResourceInterface, name string) (*unstructured.Unstructured, error) {
	if name == "" {
		return nil, nil
	}
	live, err := client.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return live, err
}
