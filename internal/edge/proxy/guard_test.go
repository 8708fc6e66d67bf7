package proxy

import (
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/backend/certs"
	"github.com/unsettle-k8s/unsettle/internal/backend/cluster"
	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/history"
)

// A sharedRig is a guarded run, beside a namespace of others'. That has the ConfigMaps "theirs" and "manifest", and the Pod "theirs".
type sharedRig struct {
	*testing.T
	proxy             *Proxy
	guard             *Guard
	permit            *Permit
	config            *rest.Config
	admin, controller kubernetes.Interface
	own, others       string
	stopped           chan error
}

func newSharedRig(t *testing.T, w wire) *sharedRig {
	r := &sharedRig{
		T: t, admin: must(kubernetes.NewForConfig(apiServer)), own: "run-" + utilrand.String(8), others: "others-" + utilrand.String(8),
		permit: &Permit{NamespaceOption: "--allow-namespace", ObjectOption: "--allow-object"}, stopped: make(chan error, 100),
	}
	core := r.admin.CoreV1()
	for _, name := range []string{r.own, r.others} {
		must(core.Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{}))
	}
	r.create(r.admin, r.others, metav1.ObjectMeta{Name: "theirs"})
	r.create(r.admin, r.others, metav1.ObjectMeta{Name: "manifest"})
	must(core.ServiceAccounts(r.others).Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, metav1.CreateOptions{}))
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "theirs"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "image"}}}}
	must(core.Pods(r.others).Create(t.Context(), pod, metav1.CreateOptions{}))

	log := history.NewLog(r.own, must(cluster.Discover(apiServer)))
	r.proxy = must(Start(must(Connect(apiServer)), must(certs.Loopback()), fault.New(log, fault.Hooks{}), log))
	t.Cleanup(r.proxy.Close)
	manifests := []*unstructured.Unstructured{{Object: map[string]any{
		"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "manifest", "namespace": r.others},
	}}}
	r.guard = must(r.proxy.Guard(t.Context(), r.permit, manifests, nil, func(err error) { r.stopped <- err }))
	r.config, _ = r.proxy.Admit(Client{Controller: "operator"})
	r.config.NextProtos, r.config.ContentType, r.config.QPS = []string{w.protocol}, w.encoding, -1
	r.controller = must(kubernetes.NewForConfig(r.config))
	return r
}

func (r *sharedRig) create(by kubernetes.Interface, namespace string, meta metav1.ObjectMeta) *corev1.ConfigMap {
	return must(by.CoreV1().ConfigMaps(namespace).Create(r.Context(), &corev1.ConfigMap{ObjectMeta: meta}, metav1.CreateOptions{}))
}

func (r *sharedRig) touch(namespace, name string) error {
	_, err := r.controller.CoreV1().ConfigMaps(namespace).Patch(r.Context(), name, types.MergePatchType, []byte(`{"data":{"a":"b"}}`), metav1.PatchOptions{})
	return err
}

// refusal is why the run was stopped since the last call, or "".
func (r *sharedRig) refusal() string {
	select {
	case err := <-r.stopped:
		if _, refused := errors.AsType[Refusal](err); !refused {
			r.Error(err)
		}
		return err.Error()
	default:
		return ""
	}
}

func ownedBy(owner *corev1.ConfigMap) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: owner.Name, UID: owner.UID}}
}

func TestGuardRefusesEveryWriteToOthersObjects(t *testing.T) {
	r := newSharedRig(t, wire{"http/1.1", "application/json"})
	state := func() []any {
		core := r.admin.CoreV1()
		return []any{
			must(core.ConfigMaps(r.others).List(t.Context(), metav1.ListOptions{})).Items, must(core.Pods(r.others).List(t.Context(), metav1.ListOptions{})).Items,
			must(core.Namespaces().Get(t.Context(), r.others, metav1.GetOptions{})),
		}
	}
	before, in := state(), "/api/v1/namespaces/"+r.others
	const plain, merge = "application/json", string(types.MergePatchType)
	const object = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"theirs"},"data":{"a":"b"}}`
	const binding = `{"metadata":{"name":"theirs"},"target":{"name":"node"}}`
	configMap, pod := "ConfigMap/"+r.others+"/theirs", "Pod/"+r.others+"/theirs"
	for _, write := range []struct{ method, path, contentType, body, allow string }{
		{"PUT", in + "/configmaps/theirs", plain, object, configMap},
		{"PATCH", in + "/configmaps/theirs", merge, object, configMap},
		{"PATCH", in + "/configmaps/theirs?fieldManager=a", string(types.ApplyYAMLPatchType), object, configMap},
		{"PATCH", in + "/configmaps/manifest", merge, `{"data":{"a":"b"}}`, "ConfigMap/" + r.others + "/manifest"},
		{"DELETE", in + "/configmaps/theirs", plain, "", configMap},
		{"DELETE", in + "/configmaps/theirs?dryRun=All", plain, "{}", configMap},
		{"DELETE", in + "/pods", plain, "", pod},
		{"DELETE", in + "/configmaps?fieldSelector=metadata.name%3Dtheirs", plain, "", configMap},
		{"PATCH", in + "/pods/theirs/status", merge, `{"status":{"message":"a"}}`, pod},
		{"POST", in + "/pods/theirs/eviction", plain, `{"apiVersion":"policy/v1","kind":"Eviction","metadata":{"name":"theirs"}}`, pod},
		{"POST", in + "/pods/theirs/binding", plain, binding, pod},
		{"POST", in + "/bindings", plain, binding, pod},
		{"POST", in + "/pods/theirs/exec?command=true", plain, "", pod},
		{"GET", in + "/pods/theirs/exec?command=true", plain, "", pod},
		{"DELETE", in, plain, "", "Namespace/" + r.others},
		{"PUT", in + "/finalize", plain, `{"metadata":{"name":"` + r.others + `"}}`, "Namespace/" + r.others},
		{"PATCH", "/apis/rbac.authorization.k8s.io/v1/clusterroles/view", merge, `{"metadata":{"labels":{"a":"b"}}}`, "ClusterRole/view"},
	} {
		for who, config := range map[string]*rest.Config{"the controller": r.config, "the scenario": r.proxy.As(history.User)} {
			req := must(http.NewRequestWithContext(t.Context(), write.method, strings.TrimSuffix(config.Host, "/")+write.path, strings.NewReader(write.body)))
			req.Header.Set("Content-Type", write.contentType)
			if write.method == http.MethodGet {
				req.Header.Set("Connection", "Upgrade")
				req.Header.Set("Upgrade", "websocket")
			}
			response, err := must(rest.HTTPClientFor(config)).Do(req)
			if err != nil {
				t.Fatal(err)
			}
			response.Body.Close()
			if why := r.refusal(); response.StatusCode != http.StatusForbidden || !strings.Contains(why, who+" tried") || !strings.Contains(why, "--allow-object "+write.allow) {
				t.Errorf("%s %s by %s got %s, and the run was told %q", write.method, write.path, who, response.Status, why)
			}
		}
	}
	if after := state(); !reflect.DeepEqual(before, after) {
		t.Errorf("others' objects were %v, and are %v", before, after)
	}
}

func TestGuardLetsARunChangeItsOwn(t *testing.T) {
	r, ctx := newSharedRig(t, wires[0]), t.Context()
	configMaps := r.controller.CoreV1().ConfigMaps(r.others)
	made := r.create(r.controller, r.others, metav1.ObjectMeta{GenerateName: "made-", Labels: map[string]string{"by": "run"}})
	child := r.create(r.admin, r.others, metav1.ObjectMeta{Name: "child", OwnerReferences: ownedBy(made)})
	r.create(r.admin, r.others, metav1.ObjectMeta{Name: "grandchild", OwnerReferences: ownedBy(child)})
	must(configMaps.Patch(ctx, "applied", types.ApplyYAMLPatchType, []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: applied}}"), metav1.PatchOptions{FieldManager: "a"}))
	second := must(r.controller.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "second-"}}, metav1.CreateOptions{}))
	r.create(r.admin, second.Name, metav1.ObjectMeta{Name: "inside"})
	r.create(r.admin, r.own, metav1.ObjectMeta{Name: "inside"})
	role := must(r.controller.RbacV1().ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: r.own}}, metav1.CreateOptions{}))
	if err := errors.Join(
		r.touch(r.others, "grandchild"), r.touch(r.others, made.Name), r.touch(r.others, "applied"), r.touch(second.Name, "inside"), r.touch(r.own, "inside"),
		r.controller.RbacV1().ClusterRoles().Delete(ctx, role.Name, metav1.DeleteOptions{}),
		configMaps.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "by=run"}),
	); err != nil {
		t.Error(err)
	}
	if err := r.touch(r.others, "absent"); !apierrors.IsNotFound(err) {
		t.Errorf("a patch of nothing gave %v", err)
	}
	r.create(r.admin, r.others, metav1.ObjectMeta{Name: made.Name})
	if err := r.touch(r.others, made.Name); !apierrors.IsForbidden(err) {
		t.Errorf("a patch of another's object, with a name that the run had used, gave %v", err)
	}
}

func TestGuardAllowsWhatIsNamed(t *testing.T) {
	r := newSharedRig(t, wires[0])
	for _, test := range []struct {
		namespace, object string
		allowed           bool
	}{
		{r.others, "", true}, {"others-*", "", true}, {"default", "", false},
		{"", "ConfigMap/" + r.others + "/theirs", true}, {"", "configmaps/*/th*", true},
		{"", "Pod/" + r.others + "/theirs", false}, {"", "ConfigMap/" + r.others + "/manifest", false}, {"", "ConfigMap/o*", false},
	} {
		r.permit.Namespaces, r.permit.Objects = strings.Fields(test.namespace), strings.Fields(test.object)
		listed := must(r.controller.CoreV1().ConfigMaps(r.others).List(t.Context(), metav1.ListOptions{})).Items
		shown := slices.ContainsFunc(listed, func(c corev1.ConfigMap) bool { return c.Name == "theirs" })
		if err := r.touch(r.others, "theirs"); (err == nil) != test.allowed || shown != test.allowed {
			t.Errorf("with %+v it is shown (%v), and a patch gave %v", test, shown, err)
		}
	}
}

func TestGuardHidesOthersObjects(t *testing.T) {
	for _, w := range wires[:2] {
		t.Run(w.encoding, func(t *testing.T) {
			r, ctx := newSharedRig(t, w), t.Context()
			core := r.controller.CoreV1()
			r.create(r.admin, r.own, metav1.ObjectMeta{Name: "own"})
			must(core.ConfigMaps(r.others).Get(ctx, "theirs", metav1.GetOptions{})) // not yet one of its kinds

			var names []string
			for _, item := range must(core.ConfigMaps("").List(ctx, metav1.ListOptions{Limit: 1})).Items {
				names = append(names, item.Name)
			}
			partial := must(metadata.NewForConfig(r.config))
			for _, resource := range []string{"configmaps", "namespaces"} {
				for _, item := range must(partial.Resource(corev1.SchemeGroupVersion.WithResource(resource)).List(ctx, metav1.ListOptions{})).Items {
					names = append(names, item.Name)
				}
			}
			if want := []string{"manifest", "own", "manifest", "own", r.own}; !slices.Equal(names, want) {
				t.Errorf("the lists have %v, want %v", names, want)
			}
			table := must(core.RESTClient().Get().Resource("configmaps").SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").DoRaw(ctx))
			if text := string(table); strings.Contains(text, "theirs") || !strings.Contains(text, `"own"`) {
				t.Errorf("asking for a table gave %s", text)
			}
			if roles := must(r.controller.RbacV1().ClusterRoles().List(ctx, metav1.ListOptions{})); len(roles.Items) == 0 {
				t.Error("what describes the cluster is hidden")
			}
			if got := r.guard.Obstacles(); len(got) > 0 {
				t.Errorf("lists gave the obstacles %q", got)
			}

			if _, err := core.ConfigMaps(r.others).Get(ctx, "theirs", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
				t.Errorf("a get gave %v", err)
			}
			if _, err := core.ConfigMaps(r.others).Create(ctx, configMap("theirs", ""), metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
				t.Errorf("a create gave %v", err)
			}
			if got := r.guard.Obstacles(); len(got) != 2 || !strings.Contains(got[0], "--allow-namespace "+r.others) {
				t.Errorf("the obstacles are %q", got)
			}

			leases := r.admin.CoordinationV1().Leases(r.others)
			must(leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "leader"}}, metav1.CreateOptions{}))
			if _, err := r.controller.CoordinationV1().Leases(r.others).Get(ctx, "leader", metav1.GetOptions{}); err == nil || len(r.guard.Obstacles()) != 3 {
				t.Errorf("another's lease gave %v, and the obstacles %q", err, r.guard.Obstacles())
			}

			events := must(core.ConfigMaps(r.others).Watch(ctx, metav1.ListOptions{}))
			defer events.Stop()
			want := []string{"manifest"}
			// The event of a creation races with its answer.
			for i := range 20 {
				r.create(r.admin, r.others, metav1.ObjectMeta{Name: fmt.Sprint("theirs-", i)})
				want = append(want, r.create(r.controller, r.others, metav1.ObjectMeta{GenerateName: "made-"}).Name)
			}
			for _, name := range want {
				if got := (<-events.ResultChan()).Object.(*corev1.ConfigMap).Name; got != name {
					t.Fatalf("the watch gave %s, want %s", got, name)
				}
			}
			if why := r.refusal(); why != "" {
				t.Error(why)
			}
		})
	}
}
