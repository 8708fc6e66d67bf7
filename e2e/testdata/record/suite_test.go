// Package record is a project's own test suite, for `unsettle record` to run.
package record

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"

	"github.com/unsettle-k8s/unsettle/controllers/notebook/api"
)

// ready makes a Notebook in a namespace of its own, and waits for it.
func ready(t *testing.T, name metav1.ObjectMeta) (*WithT, client.Client, *api.Notebook) {
	t.Parallel()
	g, scheme := NewWithT(t), runtime.NewScheme()
	g.Expect(corev1.AddToScheme(scheme)).To(Succeed())
	api.AddToScheme(scheme)
	c, err := client.New(config.GetConfigOrDie(), client.Options{Scheme: scheme})
	g.Expect(err).NotTo(HaveOccurred())

	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	g.Expect(c.Create(t.Context(), namespace)).To(Succeed())
	notebook := &api.Notebook{ObjectMeta: name}
	notebook.Namespace = namespace.Name
	notebook.Spec.Template.Spec.Containers = []corev1.Container{{Name: "main", Image: "busybox", Args: []string{"db." + namespace.Name + ".svc"}}}
	g.Expect(c.Create(t.Context(), notebook)).To(Succeed())
	t.Cleanup(func() { g.Expect(c.Delete(context.Background(), notebook)).To(Succeed()) })
	awaitReplicas(t, g, c, notebook, 1)
	return g, c, notebook
}

func awaitReplicas(t *testing.T, g *WithT, c client.Client, notebook *api.Notebook, want int) {
	g.Eventually(func() (any, error) {
		err := c.Get(t.Context(), client.ObjectKeyFromObject(notebook), notebook)
		return notebook.Status.ReadyReplicas, err
	}, "1m", "100ms").Should(BeEquivalentTo(want))
}

func TestStop(t *testing.T) {
	g, c, notebook := ready(t, metav1.ObjectMeta{GenerateName: "stopped-"})
	g.Expect(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		g.Expect(c.Get(t.Context(), client.ObjectKeyFromObject(notebook), notebook)).To(Succeed())
		notebook.Annotations = map[string]string{"kubeflow-resource-stopped": "now"}
		return c.Update(t.Context(), notebook)
	})).To(Succeed())
	awaitReplicas(t, g, c, notebook, 0)
}

func TestServiceComesBack(t *testing.T) {
	g, c, notebook := ready(t, metav1.ObjectMeta{Name: "served"})
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: notebook.Namespace, Name: notebook.Name}}
	g.Expect(c.Delete(t.Context(), service)).To(Succeed())
	g.Eventually(func() error { return c.Get(t.Context(), client.ObjectKeyFromObject(service), service) }, "1m", "100ms").Should(Succeed())
}
