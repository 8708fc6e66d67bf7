package recorder

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/unsettle-k8s/unsettle/internal/backend/cluster"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
)

const (
	// retryAfter spares a server that cannot serve a kind just now, as while its conversion webhook is down.
	retryAfter = 250 * time.Millisecond
	// watchLag is how many versions a watch may be behind the others when it ends.
	watchLag = 32
)

var errGap = errors.New("its revisions were compacted before they were read, so the history has a gap")

// A watcher records every revision of one kind.
type watcher struct {
	*Recorder
	kind kinds.Kind
	// version is the resource version up to which all is recorded.
	version uint64
	// complete is the version up to which the last watch is taken to have delivered all that there was.
	complete uint64
	// skipped is set while the versions just after version cannot be read.
	skipped bool
}

// A listing is the objects of a kind at one resource version.
type listing struct {
	version uint64
	objects map[key]*unstructured.Unstructured
}

// watch returns once the present objects of a kind are recorded, and goes on to record their changes.
func (r *Recorder) watch(kind kinds.Kind) error {
	w := &watcher{Recorder: r, kind: kind}
	now, err := w.list(metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("listing %s: %w", kind.GroupResource(), err)
	}
	w.record(now, w.changes(now))
	go func() { r.failOn(fmt.Errorf("watching %s: %w", kind.GroupResource(), w.follow())) }()
	return nil
}

func (w *watcher) follow() error {
	for w.ctx.Err() == nil {
		began, err := time.Now(), w.stream()
		// A change to a CRD empties the server's cache of its kind, and Events have none.
		if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
			if err = w.catchUp(); err == nil {
				continue
			}
		}
		switch {
		case errors.Is(err, errGap), apierrors.IsForbidden(err), apierrors.IsUnauthorized(err):
			return err
		case apierrors.IsNotFound(err) && w.changeVersion():
			continue
		}
		select {
		case <-time.After(retryAfter - time.Since(began)):
		case <-w.ctx.Done():
		}
	}
	return w.ctx.Err()
}

// stream records the events of one watch.
func (w *watcher) stream() error {
	events, err := w.kind.Client(w.client, metav1.NamespaceAll).Watch(w.ctx, metav1.ListOptions{
		ResourceVersion: strconv.FormatUint(w.version, 10), AllowWatchBookmarks: true,
	})
	if err != nil {
		return err
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		object, ok := event.Object.(*unstructured.Unstructured)
		if !ok || event.Type == watch.Error {
			if err = apierrors.FromObject(event.Object); apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
				return err
			}
			break
		}
		if w.version = history.ParseVersion(object.GetResourceVersion()); event.Type != watch.Bookmark {
			w.store(object, event.Type == watch.Deleted)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.complete = max(w.newest, watchLag) - watchLag
	return err
}

// catchUp records what happened since version. A new list alone would merge several revisions of
// an object into one, and miss an object that came and went. So it reads the lists of past versions.
func (w *watcher) catchUp() error {
	now, err := w.list(metav1.ListOptions{})
	if err != nil {
		return err
	}
	return w.replay(w.version, now)
}

// replay halves the stretch between two versions, until it is one write or has nothing new.
func (w *watcher) replay(from uint64, to listing) error {
	changes := w.changes(to)
	if to.version <= from+1 || len(changes) == 0 && to.version <= w.complete {
		w.mu.Lock()
		inRun := w.run != nil
		w.mu.Unlock()
		if w.skipped && len(changes) > 0 && inRun {
			return errGap
		}
		w.record(to, changes)
		return nil
	}
	half := from + (to.version-from)/2
	middle, err := w.list(metav1.ListOptions{ResourceVersion: strconv.FormatUint(half, 10), ResourceVersionMatch: metav1.ResourceVersionMatchExact})
	switch {
	case apierrors.IsResourceExpired(err), err == nil && middle.version != half: // before 1.19, no list is exact
		w.skipped, err = true, nil
	case err == nil:
		err = w.replay(from, middle)
	}
	if err != nil {
		return err
	}
	return w.replay(half, to)
}

func (w *watcher) list(options metav1.ListOptions) (listing, error) {
	list, err := w.kind.Client(w.client, metav1.NamespaceAll).List(w.ctx, options)
	if err != nil {
		return listing{}, err
	}
	l := listing{history.ParseVersion(list.GetResourceVersion()), map[key]*unstructured.Unstructured{}}
	for i := range list.Items {
		if k := keyOf(&list.Items[i]); !isHeartbeat(k) {
			l.objects[k] = &list.Items[i]
		}
	}
	return l, nil
}

// changes returns the revisions that lead from what is recorded to a listing.
func (w *watcher) changes(to listing) (revisions []history.Revision) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for k, object := range w.objects {
		if now := to.objects[k]; k.kind == w.kind.GroupKind() && (now == nil || now.GetUID() != object.GetUID()) {
			// As in a watch, it is the last state with the version of the deletion.
			object = object.DeepCopy()
			object.SetResourceVersion(strconv.FormatUint(to.version, 10))
			revisions = append(revisions, history.Revision{Object: object, Deleted: true})
		}
	}
	for k, now := range to.objects {
		if object := w.objects[k]; object == nil || object.GetResourceVersion() != now.GetResourceVersion() {
			revisions = append(revisions, history.Revision{Object: now})
		}
	}
	return revisions
}

func (w *watcher) record(at listing, revisions []history.Revision) {
	for _, revision := range revisions {
		w.store(revision.Object, revision.Deleted)
	}
	w.version, w.skipped = at.version, false
}

// changeVersion follows a CRD that has stopped serving the version that was watched, and reports whether it did.
func (w *watcher) changeVersion() bool {
	crd := key{kind: crdKind}
	crd.Name = w.kind.GroupResource().String()
	w.mu.Lock()
	defined := w.objects[crd] != nil
	w.mu.Unlock()
	if !defined {
		return false
	}
	same := func(k kinds.Kind) bool { return k.GroupResource() == w.kind.GroupResource() }
	served, _ := cluster.Discover(w.config) // it is tried again
	i := slices.IndexFunc(served, same)
	if i < 0 || served[i].Version == w.kind.Version {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.kind, w.served = served[i], slices.Clone(w.served)
	w.served[slices.IndexFunc(w.served, same)] = w.kind
	w.shareKinds()
	return true
}
