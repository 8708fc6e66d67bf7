// Package recorder watches every kind in a cluster. It passes each revision to the
// run in progress, and afterwards puts the cluster back as it found it. On a cluster
// that is shared with others, it does both only for what is the run's.
package recorder

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/backend/cluster"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
)

// unrecorded resources are the API server's own bookkeeping, or a second view of core Events.
var unrecorded = []string{"events.events.k8s.io", "ipaddresses.networking.k8s.io"}

var crdKind = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: kinds.CRD}

// A Recorder serves the runs on one cluster, one after another.
type Recorder struct {
	// ctx is the lifetime of the watches.
	ctx    context.Context
	fail   func(error)
	config *rest.Config
	client dynamic.Interface
	shared bool

	// discovering keeps two discoveries from watching a new kind twice.
	discovering sync.Mutex
	watched     map[schema.GroupResource]bool

	mu      sync.Mutex
	served  kinds.Catalog
	objects map[key]*unstructured.Unstructured
	// newest is the highest resource version in any watch.
	newest uint64
	// original is objects as they were before the first run.
	original map[key]*unstructured.Unstructured
	changed  chan struct{}
	run      *run
	// swept has the namespaces of earlier runs, whose stragglers are not this run's.
	swept map[string]bool
	// scope is the latest run's part of a shared cluster.
	scope *scope
}

type key struct {
	kind schema.GroupKind
	types.NamespacedName
}

func keyOf(object *unstructured.Unstructured) key {
	return key{object.GroupVersionKind().GroupKind(), types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}}
}

type run struct {
	log       *history.Log
	namespace string
	schemas   kinds.Catalog
}

// Start watches the cluster until ctx ends. It calls fail if it loses track.
func Start(ctx context.Context, config *rest.Config, fail func(error)) (*Recorder, error) {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	r := &Recorder{
		ctx: ctx, fail: fail, config: config, client: client,
		watched: map[schema.GroupResource]bool{}, objects: map[key]*unstructured.Unstructured{},
		changed: make(chan struct{}), swept: map[string]bool{},
	}
	served, err := cluster.Discover(config)
	if err != nil {
		return nil, err
	}
	if err := r.watchAll(served); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.original = maps.Clone(r.objects)
	return r, nil
}

// Begin starts the log of a run. It opens with the installed objects, other than CRDs.
func (r *Recorder) Begin(namespace string, schemas kinds.Catalog, installed []*unstructured.Unstructured) *history.Log {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.run = &run{history.NewLog(namespace, r.served.WithSchemas(schemas)), namespace, schemas}
	if r.shared {
		r.scope = r.newScope(r.run.log, namespace)
	}
	for _, manifest := range installed {
		k := keyOf(manifest)
		if kind, _ := r.served.ForObject(manifest); !kind.Namespaced {
			k.Namespace = ""
		} else if k.Namespace == "" {
			k.Namespace = metav1.NamespaceDefault
		}
		if object := r.objects[k]; object != nil && object.GetKind() != kinds.CRD {
			r.run.log.Add(history.Entry{Revision: &history.Revision{Object: object, Author: history.Setup}})
			if r.shared {
				r.scope.recorded[object.GetUID()] = true
			}
		}
	}
	return r.run.log
}

// Follow returns once the kind that a new CRD defines is served and recorded.
func (r *Recorder) Follow(ctx context.Context, crd *unstructured.Unstructured) error {
	served, err := cluster.AwaitServed(ctx, r.config, crd)
	if err != nil {
		return err
	}
	return r.watchAll(served)
}

func (r *Recorder) watchAll(served kinds.Catalog) error {
	r.discovering.Lock()
	defer r.discovering.Unlock()
	for i, kind := range served {
		served[i].Watchable = kind.Watchable && !slices.Contains(unrecorded, kind.GroupResource().String())
	}
	r.mu.Lock()
	// Discoveries may finish out of order, so kinds are only ever added.
	for _, kind := range served {
		if !r.watched[kind.GroupResource()] {
			r.served = append(slices.Clip(r.served), kind)
		}
	}
	r.shareKinds()
	r.mu.Unlock()

	var group errgroup.Group
	for _, kind := range served {
		resource := kind.GroupResource()
		if !r.watched[resource] && kind.Watchable {
			group.Go(func() error { return r.watch(kind) })
		}
		r.watched[resource] = true
	}
	return group.Wait()
}

// shareKinds tells the run in progress what is served. The lock must be held.
func (r *Recorder) shareKinds() {
	if r.run != nil {
		r.run.log.SetKinds(r.served.WithSchemas(r.run.schemas))
	}
}

func (r *Recorder) failOn(err error) {
	if err != nil && r.ctx.Err() == nil {
		r.fail(err)
	}
}

// isHeartbeat knows the API server's own lease.
func isHeartbeat(k key) bool {
	return k.kind.Kind == "Lease" && k.Namespace == metav1.NamespaceSystem && strings.HasPrefix(k.Name, "apiserver-")
}

func (r *Recorder) store(object *unstructured.Unstructured, deleted bool) {
	k := keyOf(object)
	if isHeartbeat(k) {
		return
	}
	object.SetManagedFields(nil)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.newest = max(r.newest, history.ParseVersion(object.GetResourceVersion()))
	previous := r.objects[k]
	if k.kind == crdKind && previous == nil && !slices.ContainsFunc(r.served, func(kind kinds.Kind) bool { return kind.GroupResource().String() == k.Name }) {
		go func() { r.failOn(r.Follow(r.ctx, object)) }()
	}
	if deleted {
		delete(r.objects, k)
	} else {
		r.objects[k] = object
	}
	if r.scope != nil {
		kind, _ := r.served.ForObject(object)
		r.scope.offer(sighting{object, previous, deleted, kind.GroupResource()})
	} else if r.run != nil && !r.swept[k.Namespace] {
		r.run.log.Add(history.Entry{Revision: &history.Revision{Object: object, Deleted: deleted}})
	}
	r.announce()
}

func (r *Recorder) announce() {
	close(r.changed)
	r.changed = make(chan struct{})
}
