package history

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
)

// A State is the world at one moment: the run's objects and the fakes.
type State struct {
	Namespace string
	Kinds     kinds.Catalog
	// Before has objects that were there when the run began. A revision supersedes one.
	Before []*unstructured.Unstructured

	objects map[schema.GroupKind]map[types.NamespacedName]*stored
	fakes   map[string]*fakeState
	deleted map[ObjectID]bool
	// used is set once the user has written to the run's namespace.
	used bool
}

type stored struct {
	now, before *unstructured.Unstructured
	// installed is set for an object from the manifests.
	installed bool
}

type fakeState struct {
	truth map[string]any
	calls []map[string]any
	index map[int]int // from a request's ID into calls
}

// NewState returns an empty world.
func NewState(namespace string, catalog kinds.Catalog) *State {
	return &State{
		Namespace: namespace, Kinds: catalog,
		objects: map[schema.GroupKind]map[types.NamespacedName]*stored{}, fakes: map[string]*fakeState{}, deleted: map[ObjectID]bool{},
	}
}

func (h *History) start() *State {
	state := NewState(h.Namespace, h.Kinds)
	state.Before = h.Before
	return state
}

// Replay yields each entry with the state just after it. The state is reused.
func (h *History) Replay() iter.Seq2[Entry, *State] {
	return func(yield func(Entry, *State) bool) {
		state := h.start()
		for _, e := range h.Entries {
			if state.Apply(e); !yield(e, state) {
				return
			}
		}
	}
}

// Until returns the history before one of its entries.
func (h *History) Until(entry int) *History {
	part := *h
	part.Entries = h.Entries[:entry]
	if entry < len(h.Entries) {
		part.End = h.Entries[entry].At
	}
	return &part
}

// BeforeSkipIn is the history until time is first skipped after a step began.
func (h *History) BeforeSkipIn(step int) *History {
	for i := h.Start(step) + 1; i < len(h.Entries); i++ {
		if h.Skips.Between(h.Entries[i-1].At, h.Entries[i].At) > 0 {
			return h.Until(i)
		}
	}
	return h
}

// Start is the index of the entry at which a step began, or the end for a step that was not taken.
func (h *History) Start(step int) int {
	for i, e := range h.Entries {
		if e.Step == nil || e.Step.Failed() {
			continue
		}
		if step == 0 {
			return i
		}
		step--
	}
	return len(h.Entries)
}

// Failure returns the step that ended the run early, with its index, or nil.
func (h *History) Failure() (index int, failure *Step) {
	for _, e := range h.Entries {
		if e.Step != nil && e.Step.Failed() {
			return index - 1, e.Step
		}
		if e.Step != nil {
			index++
		}
	}
	return index, nil
}

// Requests yields the requests of one actor.
func (h *History) Requests(by Actor) iter.Seq[*Request] {
	return func(yield func(*Request) bool) {
		for _, e := range h.Entries {
			if e.Request != nil && e.Request.Actor == by && !yield(e.Request) {
				return
			}
		}
	}
}

// Work lists the requests with which the controller has worked since the first step.
func (h *History) Work() (requests []*Request) {
	for _, e := range h.Entries[h.Start(0):] {
		if e.Request != nil && e.Request.IsWork() {
			requests = append(requests, e.Request)
		}
	}
	return requests
}

// HasActed reports whether some of that work is a write, to the cluster or to a fake.
func (h *History) HasActed() bool {
	return slices.ContainsFunc(h.Work(), func(r *Request) bool { return r.IsWrite() && !r.Chatter() })
}

// Final returns the state at the end.
func (h *History) Final() *State {
	state := h.start()
	for _, e := range h.Entries {
		state.Apply(e)
	}
	return state
}

// Apply moves the state past an entry.
func (s *State) Apply(e Entry) {
	switch {
	case e.Revision != nil:
		s.store(e.Revision)
	case e.Fake != nil:
		s.fake(e.Fake.Name).truth = e.Fake.State
	case e.Request != nil && e.Request.Actor == User:
		s.used = s.used || e.Request.Namespace == s.Namespace
	case e.Request != nil && e.Request.Fake != "":
		f := s.fake(e.Request.Fake)
		if _, ok := f.index[e.Request.ID]; !ok {
			f.index[e.Request.ID] = len(f.calls)
			f.calls = append(f.calls, nil)
		}
		f.calls[f.index[e.Request.ID]] = e.Request.Value()
	}
}

func (s *State) store(r *Revision) {
	kind, name := identify(r.Object)
	if r.Deleted {
		delete(s.objects[kind], name)
		s.deleted[ObjectID{kind, name}] = true
		return
	}
	if s.objects[kind] == nil {
		s.objects[kind] = map[types.NamespacedName]*stored{}
	}
	next := &stored{now: r.Object, installed: r.Author == Setup}
	if last := s.objects[kind][name]; last != nil {
		next.before, next.installed = last.now, last.installed
	}
	s.objects[kind][name] = next
}

func (s *State) fake(name string) *fakeState {
	if s.fakes[name] == nil {
		s.fakes[name] = &fakeState{index: map[int]int{}}
	}
	return s.fakes[name]
}

func identify(object *unstructured.Unstructured) (schema.GroupKind, types.NamespacedName) {
	id := IDOf(object)
	return id.GroupKind, id.NamespacedName
}

// Get finds an object by "namespace/name", or by its name in the run's namespace. It returns nil if there is none.
func (s *State) Get(kind kinds.Kind, name string) *unstructured.Unstructured {
	if namespace, name, ok := strings.Cut(name, "/"); ok {
		return s.Find(kind, namespace, name)
	}
	return cmp.Or(s.Find(kind, s.Namespace, name), s.Find(kind, "", name), s.onlyElsewhere(kind, name))
}

// Find returns an object, or nil.
func (s *State) Find(kind kinds.Kind, namespace, name string) *unstructured.Unstructured {
	id := ObjectID{kind.GroupKind(), types.NamespacedName{Namespace: namespace, Name: name}}
	if found := s.objects[id.GroupKind][id.NamespacedName]; found != nil {
		return found.now
	}
	for _, object := range s.Before {
		if IDOf(object) == id && !s.deleted[id] {
			return object
		}
	}
	return nil
}

// onlyElsewhere lets a bare name reach another namespace where it can mean nothing else: the
// object is from the manifests, or the scenario has put nothing into the run's own.
func (s *State) onlyElsewhere(kind kinds.Kind, name string) (only *unstructured.Unstructured) {
	if s.deleted[ObjectID{kind.GroupKind(), types.NamespacedName{Namespace: s.Namespace, Name: name}}] {
		return nil
	}
	for key, found := range s.objects[kind.GroupKind()] {
		if key.Name == name && (found.installed || !s.used) {
			if only != nil {
				return nil
			}
			only = found.now
		}
	}
	return only
}

// Visible is List, and the objects of a cluster-scoped kind that were there before the run.
func (s *State) Visible(kind kinds.Kind) []*unstructured.Unstructured {
	objects := s.List(kind)
	for _, object := range s.Before {
		if id := IDOf(object); id.GroupKind == kind.GroupKind() && id.Namespace == "" && s.objects[id.GroupKind][id.NamespacedName] == nil && !s.deleted[id] {
			objects = append(objects, object)
		}
	}
	return objects
}

// List returns the objects of a kind that the run has made or changed, or that its manifests have,
// sorted by namespace and name. It leaves out each namespace's root CA.
func (s *State) List(kind kinds.Kind) []*unstructured.Unstructured {
	byName := s.objects[kind.GroupKind()]
	objects := make([]*unstructured.Unstructured, 0, len(byName))
	for _, key := range slices.SortedFunc(maps.Keys(byName), func(a, b types.NamespacedName) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	}) {
		if object := byName[key].now; !IsRootCA(object) {
			objects = append(objects, object)
		}
	}
	return objects
}

// IsRootCA knows the ConfigMap that Kubernetes puts in every namespace. What
// a scenario says of all ConfigMaps is not meant for it.
func IsRootCA(object *unstructured.Unstructured) bool {
	return object.GetName() == "kube-root-ca.crt" && Is(object, "ConfigMap")
}

// All returns every object.
func (s *State) All() (objects []*unstructured.Unstructured) {
	for _, kind := range s.Kinds {
		objects = append(objects, s.List(kind)...)
	}
	return objects
}

// Previous returns the revision before an object's present one, or nil.
func (s *State) Previous(object *unstructured.Unstructured) *unstructured.Unstructured {
	kind, name := identify(object)
	if found := s.objects[kind][name]; found != nil {
		return found.before
	}
	return nil
}

// Owns reports whether owner owns object, directly or through other objects.
func (s *State) Owns(owner types.UID, object *unstructured.Unstructured) bool {
	seen := map[types.UID]bool{}
	var owns func(*unstructured.Unstructured) bool
	owns = func(object *unstructured.Unstructured) bool {
		seen[object.GetUID()] = true
		for _, ref := range object.GetOwnerReferences() {
			if ref.UID == owner {
				return true
			}
			kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
			parent := cmp.Or(
				s.objects[kind][types.NamespacedName{Namespace: object.GetNamespace(), Name: ref.Name}],
				s.objects[kind][types.NamespacedName{Name: ref.Name}])
			if parent != nil && parent.now.GetUID() == ref.UID && !seen[ref.UID] && owns(parent.now) {
				return true
			}
		}
		return false
	}
	return owns(object)
}

// Fakes is CEL's `fakes`: each fake's true state, with its log under "calls".
func (s *State) Fakes() map[string]any {
	fakes := map[string]any{}
	for name, f := range s.fakes {
		value := map[string]any{"calls": f.calls}
		maps.Copy(value, f.truth)
		fakes[name] = value
	}
	return fakes
}
