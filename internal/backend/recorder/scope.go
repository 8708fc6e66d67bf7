package recorder

import (
	"context"
	"net/http"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

// A scope is a run's part of a shared cluster: its namespaces, what was written
// through its proxy, and the dependents of what it created. The Recorder's lock guards it.
type scope struct {
	log         *history.Log
	read        int
	stopReading context.CancelFunc

	namespaces map[string]bool
	// made is a subset of recorded.
	recorded, made map[types.UID]bool
	// written has the targets of all the run's writes outside its namespaces.
	written map[target]bool

	// writes has the versions that the run's writes returned, and whether each may have been a creation.
	writes map[uint64]bool
	// removals has the targets of the writes that returned no version of their own.
	removals map[target]bool
	// unclaimed has the revisions of everything else, as one may come before the answer that claims it.
	unclaimed []sighting
}

type target struct {
	resource        schema.GroupResource
	namespace, name string
}

// A sighting is a revision, and the one before it.
type sighting struct {
	object, previous *unstructured.Unstructured
	deleted          bool
	resource         schema.GroupResource
}

func (r *Recorder) newScope(log *history.Log, namespace string) *scope {
	ctx, cancel := context.WithCancel(r.ctx)
	s := &scope{
		log: log, stopReading: cancel, namespaces: map[string]bool{namespace: true},
		recorded: map[types.UID]bool{}, made: map[types.UID]bool{}, written: map[target]bool{},
		writes: map[uint64]bool{}, removals: map[target]bool{},
	}
	go func() {
		for ctx.Err() == nil {
			r.mu.Lock()
			grew, claimed := s.readAnswers()
			if claimed {
				s.reconsider()
				r.announce()
			}
			r.mu.Unlock()
			select {
			case <-grew:
			case <-ctx.Done():
			}
		}
	}()
	return s
}

// readAnswers notes the writes outside the run's namespaces, and reports whether there were any.
func (s *scope) readAnswers() (grew <-chan struct{}, claimed bool) {
	entries, grew := s.log.Since(s.read)
	s.read += len(entries)
	for _, e := range entries {
		q := e.Request
		if q == nil || q.Answer == nil || q.Fake != "" || !q.IsWrite() || q.DryRun || s.namespaces[q.Namespace] {
			continue
		}
		a, to := q.Answer, target{schema.GroupResource{Group: q.Group, Resource: q.Resource}, q.Namespace, q.Name}
		s.written[to] = s.written[to] || a.Changed || q.Verb == "delete"
		if a.Changed && a.Version != 0 {
			// A lost reply hides the code that tells a creating apply from another.
			s.writes[a.Version], claimed = s.writes[a.Version] || a.Code == http.StatusCreated || a.Injected, true
		}
		if a.Changed && a.Version == 0 || q.Verb == "delete" && (a.Version != 0 || a.Changed) {
			s.removals[to], claimed = true, true
		}
	}
	return grew, claimed
}

// offer records a revision if it is the run's.
func (s *scope) offer(seen sighting) {
	if !s.take(seen) {
		s.unclaimed = append(s.unclaimed, seen)
		// Or a later write that changed nothing, and so returned this version, would pass for its author.
		s.log.Saw(history.ParseVersion(seen.object.GetResourceVersion()))
	} else if seen.previous == nil && !s.namespaces[seen.object.GetNamespace()] {
		s.reconsider() // its dependents may have been seen first
	}
}

func (s *scope) reconsider() { s.unclaimed = slices.DeleteFunc(s.unclaimed, s.take) }

// take records a revision, and reports true, if the run has a claim on it.
func (s *scope) take(seen sighting) bool {
	object, uid := seen.object, seen.object.GetUID()
	creates, wrote := s.writes[history.ParseVersion(object.GetResourceVersion())]
	if seen.deleted || object.GetDeletionTimestamp() != nil {
		// Deleting a collection names no object.
		wrote = wrote || s.removals[target{seen.resource, object.GetNamespace(), object.GetName()}] || s.removals[target{seen.resource, object.GetNamespace(), ""}]
	}
	owned := slices.ContainsFunc(object.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return s.made[owner.UID] })
	made := seen.previous == nil && (creates || owned)
	if !made && !wrote && !s.recorded[uid] && !s.created(object) {
		return false
	}
	if !s.recorded[uid] && seen.previous != nil {
		s.log.Add(history.Entry{Revision: &history.Revision{Object: seen.previous, Author: history.Setup}})
	}
	s.recorded[uid], s.made[uid] = true, made || s.created(object)
	if made && isNamespace(object) {
		s.namespaces[object.GetName()] = true
	}
	s.log.Add(history.Entry{Revision: &history.Revision{Object: object, Deleted: seen.deleted, Author: nodeAuthor(seen)}})
	return true
}

// created reports whether an object is the run's to remove.
func (s *scope) created(object *unstructured.Unstructured) bool {
	return s.made[object.GetUID()] || s.namespaces[object.GetNamespace()] || isNamespace(object) && s.namespaces[object.GetName()]
}

// nodeAuthor knows a real kubelet's work by its look, as that does not pass the proxy.
func nodeAuthor(seen sighting) history.Actor {
	switch seen.resource.String() {
	case "events":
		if source, _, _ := unstructured.NestedString(seen.object.Object, "source", "component"); source == "kubelet" {
			return history.Kubelet
		}
	case "pods":
		if seen.previous == nil {
			break
		}
		for _, field := range []string{"phase", "initContainerStatuses", "containerStatuses"} {
			now, _, _ := unstructured.NestedFieldNoCopy(seen.object.Object, "status", field)
			if before, _, _ := unstructured.NestedFieldNoCopy(seen.previous.Object, "status", field); !reflect.DeepEqual(before, now) {
				return history.Kubelet
			}
		}
	}
	return ""
}
