package convert

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"slices"
	"sort"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

const forever = time.Duration(math.MaxInt64)

// A timeline answers what an object was at some time.
type timeline struct {
	revisions map[history.ObjectID][]revision
	makers    map[types.UID]history.Actor
	// random has, by namespace, the parts of names that were made up for others than the user.
	random map[string][]string
}

type revision struct {
	at time.Duration
	*history.Revision
}

// generatedSuffix is what the API server adds to a generateName.
var generatedSuffix = regexp.MustCompile(`^[bcdfghjklmnpqrstvwxz2456789]{5}$`)

func timelineOf(h *history.History) *timeline {
	t := &timeline{map[history.ObjectID][]revision{}, map[types.UID]history.Actor{}, map[string][]string{}}
	for _, e := range h.Entries {
		r := e.Revision
		if r == nil || r.Chatter() {
			continue
		}
		id := history.IDOf(r.Object)
		t.revisions[id] = append(t.revisions[id], revision{e.At, r})
		if _, known := t.makers[r.Object.GetUID()]; known {
			continue
		}
		if t.makers[r.Object.GetUID()] = r.Author; r.Author == history.User {
			continue
		}
		// The hash is that of a template, which may hold the namespace.
		for _, part := range []string{suffixOf(r.Object), r.Object.GetLabels()["pod-template-hash"]} {
			if part != "" {
				t.random[id.Namespace] = append(t.random[id.Namespace], part)
			}
		}
	}
	return t
}

// suffixOf returns the part of an object's name that the API server made up, or "".
func suffixOf(object *unstructured.Unstructured) string {
	name := object.GetName()
	if suffix := name[max(0, len(name)-5):]; object.GetGenerateName() != "" && generatedSuffix.MatchString(suffix) {
		return suffix
	}
	return ""
}

// glob is a name with * for each part that will differ on replay.
func (t *timeline) glob(id history.ObjectID) string {
	name := id.Name
	for _, part := range t.random[id.Namespace] {
		name = strings.ReplaceAll(name, part, "*")
	}
	return name
}

// upTo returns an object's revisions until a time.
func (t *timeline) upTo(id history.ObjectID, at time.Duration) []revision {
	all := t.revisions[id]
	return all[:sort.Search(len(all), func(i int) bool { return all[i].at > at })]
}

// at returns nil for an object that did not exist then.
func (t *timeline) at(id history.ObjectID, at time.Duration) *unstructured.Unstructured {
	return latest(t.upTo(id, at))
}

func latest(revisions []revision) *unstructured.Unstructured {
	if len(revisions) == 0 || revisions[len(revisions)-1].Deleted {
		return nil
	}
	return revisions[len(revisions)-1].Object
}

// between returns an object's revisions after one time, until another.
func (t *timeline) between(id history.ObjectID, since, until time.Duration) []revision {
	all := t.upTo(id, until)
	return all[min(len(all), len(t.upTo(id, since))):]
}

// around returns an object just before a version and in it, or two nils if that was not recorded.
func (t *timeline) around(id history.ObjectID, version uint64) (before, after *unstructured.Unstructured) {
	all := t.revisions[id]
	i, found := slices.BinarySearchFunc(all, version, func(r revision, version uint64) int { return cmp.Compare(r.Version(), version) })
	if !found {
		return nil, nil
	}
	return latest(all[:i]), all[i].Object
}

// all lists the objects of a kind that a namespace ever had, by name.
func (t *timeline) all(kind schema.GroupKind, namespace string) []history.ObjectID {
	ids := slices.DeleteFunc(slices.Collect(maps.Keys(t.revisions)), func(id history.ObjectID) bool { return id.GroupKind != kind || id.Namespace != namespace })
	slices.SortFunc(ids, func(a, b history.ObjectID) int { return strings.Compare(a.Name, b.Name) })
	return ids
}

func (t *timeline) madeByUser(object *unstructured.Unstructured) bool {
	return t.makers[object.GetUID()] == history.User
}

// madeDuringRun is false for what the user made, and for what was installed.
func (t *timeline) madeDuringRun(object *unstructured.Unstructured) bool {
	return !t.madeByUser(object) && t.makers[object.GetUID()] != history.Setup
}

// stuck reports whether an object that was deleted was still there at the end.
func (t *timeline) stuck(id history.ObjectID, deleted *unstructured.Unstructured) bool {
	last := t.at(id, forever)
	return last != nil && deleted != nil && last.GetUID() == deleted.GetUID() && id.GroupKind != namespaceKind
}

// installedIn reports whether the manifests put anything into a namespace.
func (t *timeline) installedIn(namespace string) bool {
	for id, revisions := range t.revisions {
		if id.Namespace == namespace && revisions[0].Author == history.Setup {
			return true
		}
	}
	return false
}
