package recorder

import (
	"context"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/unsettle-k8s/unsettle/internal/backend/certs"
	"github.com/unsettle-k8s/unsettle/internal/backend/cluster"
	"github.com/unsettle-k8s/unsettle/internal/backend/cluster/clustertest"
	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/edge/proxy"
	"github.com/unsettle-k8s/unsettle/internal/history"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestASharedClusterKeepsWhatIsNotTheRuns(t *testing.T) {
	config := clustertest.Start(t)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	other := must(kubernetes.NewForConfig(config))
	create := func(client kubernetes.Interface, namespace string, meta metav1.ObjectMeta) *corev1.ConfigMap {
		return must(client.CoreV1().ConfigMaps(namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: meta}, metav1.CreateOptions{}))
	}
	set := func(client kubernetes.Interface, name, value string) {
		must(client.CoreV1().ConfigMaps("default").Patch(ctx, name, types.MergePatchType, []byte(`{"data":{"v":"`+value+`"}}`), metav1.PatchOptions{}))
	}
	var manifests []*unstructured.Unstructured
	for _, name := range []string{"found", "installed", "installed-then-anothers"} {
		manifests = append(manifests, &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": name}, "data": map[string]any{"v": "manifest"},
		}})
	}
	for _, name := range []string{"found", "old", "old-and-touched", "old-and-deleted"} {
		create(other, "default", metav1.ObjectMeta{Name: name})
	}
	external := must(cluster.Join(ctx, config, manifests))
	r := must(Share(ctx, config, external.Created, func(err error) { t.Error(err) }))
	log := r.Begin("run", nil, manifests)
	p := must(proxy.Start(must(proxy.Connect(config)), must(certs.Loopback()), fault.New(log, fault.Hooks{}), log))
	defer p.Close()
	run := must(kubernetes.NewForConfig(p.As(history.User)))

	must(other.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "run"}}, metav1.CreateOptions{}))
	create(other, "run", metav1.ObjectMeta{Name: "inside", Finalizers: []string{"test.invalid/hold"}})
	must(run.RbacV1().ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "role"}}, metav1.CreateOptions{}))
	made := create(run, "default", metav1.ObjectMeta{GenerateName: "made-"})
	create(other, "default", metav1.ObjectMeta{Name: "dependent", OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: made.Name, UID: made.UID}}})
	create(other, "default", metav1.ObjectMeta{Name: "new"})
	create(other, "default", metav1.ObjectMeta{Name: "new-and-touched"})
	set(run, "new-and-touched", "run")
	set(run, "old-and-touched", "run")
	set(run, "installed", "run")
	set(other, "installed-then-anothers", "other")
	set(other, "old", "other")
	if err := run.CoreV1().ConfigMaps("default").Delete(ctx, "old-and-deleted", metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	if err := r.Sweep(ctx); err != nil {
		t.Fatal(err)
	}

	var recorded []string
	for _, e := range log.History(history.Quiet).Entries {
		if e.Revision != nil {
			recorded = append(recorded, e.Revision.Object.GetName())
		}
	}
	const gone = "gone"
	value := func(name string) string {
		object, err := other.CoreV1().ConfigMaps("default").Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return gone
		}
		return must(object, err).Data["v"]
	}
	for name, want := range map[string]struct {
		recorded bool
		value    string
	}{
		made.Name: {true, gone}, "dependent": {true, gone}, "inside": {true, gone}, "old-and-deleted": {true, gone},
		"new": {false, ""}, "old": {false, "other"}, "found": {true, ""},
		"new-and-touched": {true, "run"}, "old-and-touched": {true, "run"},
		"installed": {true, "manifest"}, "installed-then-anothers": {true, "other"},
	} {
		if slices.Contains(recorded, name) != want.recorded || value(name) != want.value {
			t.Errorf("%s: recorded is %v and the value %q, want %+v", name, slices.Contains(recorded, name), value(name), want)
		}
	}
	_, roleErr := other.RbacV1().ClusterRoles().Get(ctx, "role", metav1.GetOptions{})
	_, namespaceErr := other.CoreV1().Namespaces().Get(ctx, "run", metav1.GetOptions{})
	if !apierrors.IsNotFound(roleErr) || !apierrors.IsNotFound(namespaceErr) {
		t.Errorf("want the role and the namespace gone, got %v and %v", roleErr, namespaceErr)
	}
	if err := external.Leave(); err != nil || value("installed") != gone || value("found") == gone {
		t.Errorf("after leaving (%v), the installed manifest is %q and the one that was found is %q", err, value("installed"), value("found"))
	}
}
