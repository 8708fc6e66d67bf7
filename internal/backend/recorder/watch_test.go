package recorder

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/unsettle-k8s/unsettle/internal/backend/assets"
	"github.com/unsettle-k8s/unsettle/internal/backend/cluster"
	"github.com/unsettle-k8s/unsettle/internal/history"
)

// A rig is a recorder whose watch of one resource can be cut, and kept from coming back.
type rig struct {
	*testing.T
	*Recorder
	// ctx ends, with the cause, if the recorder fails.
	ctx    context.Context
	direct dynamic.Interface
	log    *history.Log

	resource string
	next     http.RoundTripper
	closed   sync.Mutex
	hangUp   context.CancelFunc
}

func newRig(t *testing.T, resource string, manifests []*unstructured.Unstructured, flags ...string) *rig {
	c := must(cluster.Start(t.Context(), must(assets.Ensure(t.Context(), "", os.Stderr)), manifests, 1, flags...))
	t.Cleanup(c.Stop)
	limited, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	ctx, fail := context.WithCancelCause(limited)
	r := &rig{T: t, ctx: ctx, direct: must(dynamic.NewForConfig(c.Config)), resource: resource, next: must(rest.TransportFor(c.Config))}
	r.Recorder = must(Start(ctx, &rest.Config{Host: c.Config.Host, Transport: r, QPS: -1, WarningHandler: rest.NoWarnings{}}, fail))
	r.log = r.Begin("run", nil, nil)
	return r
}

func (r *rig) RoundTrip(request *http.Request) (*http.Response, error) {
	if strings.HasSuffix(request.URL.Path, "/"+r.resource) && request.URL.Query().Has("watch") {
		ctx, cancel := context.WithCancel(request.Context())
		r.closed.Lock()
		request, r.hangUp = request.WithContext(ctx), cancel
		r.closed.Unlock()
	}
	return r.next.RoundTrip(request)
}

func (r *rig) unwatched(do func()) {
	r.closed.Lock()
	defer r.closed.Unlock()
	r.hangUp()
	do()
}

func (r *rig) await(done func() bool) {
	r.Helper()
	if cluster.Poll(r.ctx, func(context.Context) (bool, error) { return done(), nil }) != nil {
		r.Fatal(context.Cause(r.ctx))
	}
}

// expect waits for the last of the revisions of the objects whose names begin with "my-", and compares all.
func (r *rig) expect(want ...string) {
	r.Helper()
	var got []string
	r.await(func() bool {
		got = nil
		for _, e := range r.log.History(history.Quiet).Entries {
			if v := e.Revision; v != nil && strings.HasPrefix(v.Object.GetName(), "my-") {
				got = append(got, describe(v.Object, v.Deleted))
			}
		}
		return slices.Contains(got, want[len(want)-1])
	})
	if !slices.Equal(got, want) {
		r.Fatalf("got  %q\nwant %q", got, want)
	}
}

func describe(object *unstructured.Unstructured, deleted bool) string {
	if deleted {
		return object.GetName() + " deleted"
	}
	return object.GetName() + " at " + object.GetResourceVersion()
}

func parse(format string, args ...any) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	return must(object, yaml.Unmarshal(fmt.Appendf(nil, format, args...), object))
}

func paintCRD(version, description string) *unstructured.Unstructured {
	return parse(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: paints.test.invalid},
 spec: {group: test.invalid, scope: Cluster, names: {kind: Paint, plural: paints}, versions: [
  {name: v1, storage: true, served: %t, schema: &s {openAPIV3Schema: {type: object, description: %s}}},
  {name: v2, storage: false, served: %t, schema: *s}]}}`, version == "v1", description, version == "v2")
}

func TestNoRevisionIsLostWhenACRDChanges(t *testing.T) {
	r, version := newRig(t, "paints", []*unstructured.Unstructured{paintCRD("v1", "old")}), "v1"
	paints := func() dynamic.ResourceInterface {
		return r.direct.Resource(schema.GroupVersionResource{Group: "test.invalid", Version: version, Resource: "paints"})
	}
	var want []string
	write := func(name string) {
		object := parse(`{apiVersion: test.invalid/%s, kind: Paint, metadata: {name: %s, labels: {write: w%d}}}`, version, name, len(want))
		want = append(want, describe(must(paints().Apply(r.ctx, name, object, metav1.ApplyOptions{FieldManager: "test"})), false))
	}
	remove := func(name string) {
		want = append(want, must(name+" deleted", paints().Delete(r.ctx, name, metav1.DeleteOptions{})))
	}
	upgrade := func(to string) {
		// The watches of the old schema end once it is no longer served.
		old := must(paints().Watch(r.ctx, metav1.ListOptions{}))
		crds := r.direct.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
		must(crds.Patch(r.ctx, "paints.test.invalid", types.MergePatchType, must(paintCRD(to, "new").MarshalJSON()), metav1.PatchOptions{}))
		for range old.ResultChan() {
		}
		version = to
	}
	write("my-untouched")
	for _, to := range []string{"v1", "v2"} {
		write("my-old")
		r.expect(want...)
		r.unwatched(func() {
			write("my-changed")
			write("my-changed")
			write("my-brief")
			remove("my-brief")
			remove("my-old")
			upgrade(to)
			write("my-changed")
		})
		write("my-last")
		r.expect(want...)
	}
	if err := r.Sweep(r.ctx); err == nil || errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("want a sweep that ends, and asks for a new cluster; got %v", err)
	}
}

func TestEventsAreFollowedAcrossACompaction(t *testing.T) {
	r := newRig(t, "events", nil, "--etcd-compaction-interval=500ms")
	events := r.direct.Resource(schema.GroupVersionResource{Version: "v1", Resource: "events"}).Namespace("default")
	write := func(name string) *unstructured.Unstructured {
		return must(events.Create(r.ctx, parse(`{apiVersion: v1, kind: Event, metadata: {name: %s}, involvedObject: {namespace: default}}`, name), metav1.CreateOptions{}))
	}
	compactPast := func(object *unstructured.Unstructured) {
		next := fmt.Sprint(history.ParseVersion(object.GetResourceVersion()) + 1) // where a watch would resume
		r.await(func() bool {
			_, err := events.List(r.ctx, metav1.ListOptions{ResourceVersion: next, ResourceVersionMatch: metav1.ResourceVersionMatchExact})
			return apierrors.IsResourceExpired(err)
		})
	}
	first := write("my-first")
	r.expect(describe(first, false))
	r.unwatched(func() { compactPast(first) })
	second := write("my-second")
	r.expect(describe(first, false), describe(second, false))

	r.unwatched(func() { compactPast(write("my-lost")) })
	if <-r.ctx.Done(); !strings.Contains(context.Cause(r.ctx).Error(), "gap") {
		t.Errorf("revisions that are gone must be told of; got %v", context.Cause(r.ctx))
	}
}
