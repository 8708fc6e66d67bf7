package proxy

import (
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

func (r *rig) patch(body string) (*corev1.ConfigMap, error) {
	return r.proxied.Patch(r.ctx, "a", types.MergePatchType, []byte(body), metav1.PatchOptions{})
}

// recorded checks the request that has just returned err.
func (r *rig) recorded(err error, request string, changed bool) *history.Request {
	r.Helper()
	if err != nil {
		r.Fatalf("%s: %v", request, err)
	}
	got := r.last()
	if got.String() != request || got.Answer.Changed != changed {
		r.Errorf("recorded %q with changed=%v, want %q with %v", got, got.Answer.Changed, request, changed)
	}
	return got
}

func TestRecordsBodiesAndChanges(t *testing.T) {
	onEachWire(t, func(r *rig) {
		_, err := r.proxied.Create(r.ctx, configMap("a", "old"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		r.recorded(err, "create configmaps a", false)

		object, err := r.proxied.Create(r.ctx, configMap("a", "old"), metav1.CreateOptions{})
		got := r.recorded(err, "create configmaps a", true)
		if body := metadataOf(got.Object); body.GetKind() != "ConfigMap" || history.Show(body.Object["data"]) != `{"key":"old"}` {
			r.Errorf("recorded the body %v", got.Object)
		}
		if got.Controller != "operator" || got.Namespace != r.namespace || got.Answer.Version != history.ParseVersion(object.ResourceVersion) {
			r.Errorf("recorded %+v, answered %+v", got, got.Answer)
		}
		_, err = r.proxied.Update(r.ctx, object, metav1.UpdateOptions{})
		r.recorded(err, "update configmaps a", false)
		_, err = r.patch(`{"data":{"key":"new"}}`)
		r.recorded(err, "patch configmaps a", true)
		_, err = r.patch(`{"data":{"key":"new"}}`)
		r.recorded(err, "patch configmaps a", false)

		// Another's write, which the controller reads and then repeats.
		must(r.direct.Update(r.ctx, configMap("a", "theirs"), metav1.UpdateOptions{}))
		_, err = r.proxied.Get(r.ctx, "a", metav1.GetOptions{})
		r.recorded(err, "get configmaps a", false)
		_, err = r.patch(`{"data":{"key":"theirs"}}`)
		r.recorded(err, "patch configmaps a", false)

		r.recorded(r.proxied.Delete(r.ctx, "a", metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}), "delete configmaps a", false)
		r.recorded(r.proxied.Delete(r.ctx, "a", metav1.DeleteOptions{}), "delete configmaps a", true)
	})
}

func TestRecordsDeletionOfCollections(t *testing.T) {
	onEachWire(t, func(r *rig) {
		r.create("a")
		r.create("b")
		got := r.recorded(r.proxied.DeleteCollection(r.ctx, metav1.DeleteOptions{}, metav1.ListOptions{FieldSelector: "metadata.name=a"}), "delete configmaps", true)
		if names := history.Show(got.Answer.Reply); names != `["a"]` {
			r.Errorf("recorded that %s went", names)
		}
		r.inject(scenario.Write, scenario.Fault{Do: scenario.LoseReply})
		err := r.proxied.DeleteCollection(r.ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
		if names := history.Show(r.last().Answer.Reply); err == nil || names != `["b"]` {
			r.Errorf("got %v, and recorded that %s went", err, names)
		}
		r.recorded(r.proxied.DeleteCollection(r.ctx, metav1.DeleteOptions{}, metav1.ListOptions{}), "delete configmaps", false)
	})
}

func TestRecordsFinalizers(t *testing.T) {
	onEachWire(t, func(r *rig) {
		r.create("a")
		must(r.patch(`{"metadata":{"finalizers":["example.com/keep"]}}`))
		r.recorded(r.proxied.Delete(r.ctx, "a", metav1.DeleteOptions{}), "delete configmaps a", true)
		r.recorded(r.proxied.Delete(r.ctx, "a", metav1.DeleteOptions{}), "delete configmaps a", false)
		must(r.direct.Patch(r.ctx, "a", types.MergePatchType, []byte(`{"data":null}`), metav1.PatchOptions{}))
		_, err := r.patch(`{"metadata":{"finalizers":null}}`)
		if got := r.recorded(err, "patch configmaps a", true); got.Answer.Version != 0 {
			r.Errorf("removing the last finalizer claims the version %d, which another wrote", got.Answer.Version)
		}
	})
}

func TestNoOpOnTerminatingNamespace(t *testing.T) {
	r := newRig(t, wires[0])
	namespaces := must(kubernetes.NewForConfig(r.config)).CoreV1().Namespaces()
	r.recorded(namespaces.Delete(r.ctx, r.namespace, metav1.DeleteOptions{}), "delete namespaces "+r.namespace, true)
	_, err := namespaces.Patch(r.ctx, r.namespace, types.MergePatchType, []byte(`{}`), metav1.PatchOptions{})
	r.recorded(err, "patch namespaces "+r.namespace, false)
}

func TestRecordsWhyAWriteIsInvalid(t *testing.T) {
	onEachWire(t, func(r *rig) {
		_, err := r.proxied.Create(r.ctx, configMap("Not_A_Name", ""), metav1.CreateOptions{})
		a := r.last().Answer
		if err == nil || a.Code != http.StatusUnprocessableEntity || a.Changed || len(a.Invalid) == 0 || a.Invalid[0].Field != "metadata.name" {
			r.Errorf("got %v, recorded %+v", err, a)
		}
	})
}

func TestMetadataOnlyWrites(t *testing.T) {
	r := newRig(t, wires[0])
	r.create("a")
	client := must(metadata.NewForConfig(r.config)).Resource(configMaps).Namespace(r.namespace)
	for _, changed := range []bool{true, false} {
		_, err := client.Patch(r.ctx, "a", types.MergePatchType, []byte(`{"metadata":{"labels":{"k":"v"}}}`), metav1.PatchOptions{})
		r.recorded(err, "patch configmaps a", changed)
	}
}

func TestRecordsEachStageOfAPod(t *testing.T) {
	onEachWire(t, func(r *rig) {
		core := must(kubernetes.NewForConfig(r.config)).CoreV1()
		must(core.ServiceAccounts(r.namespace).Create(r.ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, metav1.CreateOptions{}))
		pods := core.Pods(r.namespace)
		pod := must(pods.Create(r.ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: "a"},
			Spec:       corev1.PodSpec{ServiceAccountName: "a", Containers: []corev1.Container{{Name: "main", Image: "app"}}},
		}, metav1.CreateOptions{}))

		r.engine.Inject(&scenario.Fault{Do: scenario.Conflict, Match: scenario.Match{Resource: "pods/status"}})
		if _, err := pods.UpdateStatus(r.ctx, pod, metav1.UpdateOptions{}); !apierrors.IsConflict(err) {
			r.Errorf("a status write got %v, want 409", err)
		}
		binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Target: corev1.ObjectReference{Name: "node"}}
		r.recorded(pods.Bind(r.ctx, binding, metav1.CreateOptions{}), "create pods/binding a", true)
		trial := &policyv1.Eviction{ObjectMeta: binding.ObjectMeta, DeleteOptions: &metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}}
		r.recorded(pods.EvictV1(r.ctx, trial), "create pods/eviction a", false)
		r.recorded(pods.Delete(r.ctx, "a", metav1.DeleteOptions{}), "delete pods a", true)
		r.recorded(pods.Delete(r.ctx, "a", metav1.DeleteOptions{}), "delete pods a", false)
		r.recorded(pods.Delete(r.ctx, "a", *metav1.NewDeleteOptions(0)), "delete pods a", true)
	})
}
