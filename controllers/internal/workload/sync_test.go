package workload

import (
	"context"
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// recorder notes writes, and answers a live read with its owner.
type recorder struct {
	client.Client
	owner   corev1.ConfigMap
	writes  []string
	created []client.Object
}

func (r *recorder) Scheme() *runtime.Scheme { return scheme.Scheme }

func (r *recorder) Get(_ context.Context, _ client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	r.owner.DeepCopyInto(object.(*corev1.ConfigMap))
	return nil
}

func (r *recorder) Create(_ context.Context, object client.Object, _ ...client.CreateOption) error {
	r.created = append(r.created, object)
	return r.note("create", object)
}

func (r *recorder) Patch(_ context.Context, object client.Object, _ client.Patch, _ ...client.PatchOption) error {
	return r.note("patch", object)
}

func (r *recorder) Delete(_ context.Context, object client.Object, _ ...client.DeleteOption) error {
	return r.note("delete", object)
}

func (r *recorder) note(verb string, object client.Object) error {
	r.writes = append(r.writes, fmt.Sprintf("%s %T", verb, object))
	return nil
}

// world is the input of Sync, and the owner as a live read would show it.
type world struct {
	Children
	spec      Spec
	liveOwner corev1.ConfigMap
}

func (w *world) sync(t *testing.T) *recorder {
	t.Helper()
	r := &recorder{owner: w.liveOwner}
	writes, err := Client{Client: r, Live: r}.Sync(w.Children, w.spec)
	if err != nil {
		t.Fatal(err)
	}
	for _, write := range writes {
		if err := write(t.Context()); err != nil {
			r.writes = append(r.writes, err.Error())
		}
	}
	return r
}

// settledWorld has the children that Sync creates, and an unready pod of the current revision.
func settledWorld(t *testing.T) *world {
	t.Helper()
	owner := corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "test", UID: "1"}}
	w := &world{Children: Children{owner: &owner, name: "test"}, liveOwner: owner, spec: Spec{
		Labels:   map[string]string{"owner": "test"},
		Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "a"}}}},
	}}
	created := w.sync(t).created
	w.statefulSet, w.service = created[0].(*appsv1.StatefulSet), created[1].(*corev1.Service)
	w.statefulSet.Status.UpdateRevision = "first"
	w.Pod = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{appsv1.StatefulSetRevisionLabel: "first"}}}
	return w
}

func TestSync(t *testing.T) {
	const patchSet = "patch *v1.StatefulSet"
	deleted := new(metav1.Now())
	outdate := func(w *world) { w.statefulSet.Status.UpdateRevision = "second" }
	tests := []struct {
		name   string
		change func(*world)
		want   []string
	}{
		{"settled", func(*world) {}, nil},
		{"server defaults", func(w *world) { w.statefulSet.Spec.Template.Spec.DNSPolicy = corev1.DNSClusterFirst }, nil},
		{"template changed", func(w *world) { w.spec.Template.Spec.Hostname = "new" }, []string{patchSet}},
		{"stopped", func(w *world) { w.spec.Stopped = true }, []string{patchSet}},
		{"scaled by hand", func(w *world) { *w.statefulSet.Spec.Replicas = 2 }, []string{patchSet}},
		{"image set by hand", func(w *world) { w.statefulSet.Spec.Template.Spec.Containers[0].Image = "b" }, []string{patchSet}},

		{"child deleted", func(w *world) { w.service = nil }, []string{"create *v1.Service"}},
		{"child deleted with its owner", func(w *world) { w.service, w.liveOwner.DeletionTimestamp = nil, deleted }, nil},
		{"owner replaced", func(w *world) { w.service, w.liveOwner.UID = nil, "2" }, nil},
		{"orphan", func(w *world) { w.service.OwnerReferences = nil }, []string{"patch *v1.Service"}},
		{"being orphaned", func(w *world) { w.service.OwnerReferences, w.liveOwner.DeletionTimestamp = nil, deleted }, nil},
		{"child of an earlier owner", func(w *world) { w.service.OwnerReferences[0].UID = "0" }, nil},
		{"stranger", func(w *world) { w.service = &corev1.Service{} }, []string{"*v1.Service test exists and is not ours"}},

		{"old unready pod", outdate, []string{"delete *v1.Pod"}},
		{"old pod, already going", func(w *world) { outdate(w); w.Pod.DeletionTimestamp = deleted }, nil},
		{"revision not yet named", func(w *world) { outdate(w); w.statefulSet.Generation++ }, nil},
		{"template about to change", func(w *world) { outdate(w); w.spec.Template.Spec.Hostname = "new" }, []string{patchSet}},
		{"old ready pod", func(w *world) {
			outdate(w)
			w.Pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		}, nil},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			w := settledWorld(t)
			test.change(w)
			if got := w.sync(t).writes; !slices.Equal(got, test.want) {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}
