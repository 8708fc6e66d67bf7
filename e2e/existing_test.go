package e2e

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
	"github.com/unsettle-k8s/unsettle/internal/backend/assets"
	"github.com/unsettle-k8s/unsettle/internal/backend/cluster"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
)

const existing = "e2e/testdata/existing/"

var _ = Describe("A cluster's own objects", Ordered, ContinueOnFailure, func() {
	var (
		c     *cluster.Cluster
		there []string
		ctx   = context.Background()
	)

	read := func(file string) (objects []*unstructured.Unstructured) {
		text, err := os.ReadFile(filepath.Join(root, file))
		Expect(err).NotTo(HaveOccurred())
		for document := range strings.SplitSeq(string(text), "\n---\n") {
			object := &unstructured.Unstructured{}
			Expect(yaml.Unmarshal([]byte(document), &object.Object)).To(Succeed())
			objects = append(objects, object)
		}
		return objects
	}

	// everything leaves out only what the control plane and the node keep writing by themselves.
	everything := func() map[string]string {
		served, err := cluster.Discover(c.Config)
		Expect(err).NotTo(HaveOccurred())
		objects := map[string]string{}
		for _, kind := range served {
			if !kind.Watchable || slices.Contains([]string{"Lease", "Event", "Node"}, kind.Name) {
				continue
			}
			list, err := kind.Client(dynamic.NewForConfigOrDie(c.Config), metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
			Expect(err).NotTo(HaveOccurred())
			for _, object := range list.Items {
				text, err := object.MarshalJSON()
				Expect(err).NotTo(HaveOccurred())
				objects[kind.Name+"/"+object.GetNamespace()+"/"+object.GetName()] = string(text)
			}
		}
		return objects
	}

	BeforeAll(func() {
		binaries, err := assets.Ensure(ctx, "", GinkgoWriter)
		Expect(err).NotTo(HaveOccurred())
		c, err = cluster.Start(ctx, binaries, append(read("e2e/testdata/site/crd.yaml"), read(existing+"theirs.yaml")...), 1)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(c.Stop)
		node, err := kubelet.Start(ctx, c.Config, kubelet.Options{})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(node.Stop)
		kubeconfig := filepath.Join(GinkgoT().TempDir(), "kubeconfig")
		Expect(cluster.WriteKubeconfig(kubeconfig, c.Config, "default")).To(Succeed())
		there = []string{"--cluster", "existing", "--kubeconfig", kubeconfig, "--context", "unsettle"}
	})

	It("are byte for byte the same after a hunt", func() {
		deployments, err := kubernetes.NewForConfigOrDie(c.Config).AppsV1().Deployments(metav1.NamespaceAll).Watch(ctx, metav1.ListOptions{})
		Expect(err).NotTo(HaveOccurred())
		defer deployments.Stop()
		before := everything()
		Expect(before).To(HaveKey("Site/default/shop"))

		i := unsettle(append([]string{"hunt", "e2e/testdata/site/sample.yaml", "--budget", "20s"}, there...)...)
		Expect(i.ExitCode()).To(BeElementOf(0, 3), i.console())
		Eventually(deployments.ResultChan()).Should(Receive(HaveField("Object.ObjectMeta.Namespace", HavePrefix("unsettle-"))), "the controller ran:\n"+i.console())
		after := everything()
		for name, text := range before {
			Expect(after[name]).To(Equal(text), name)
		}
		for name := range after {
			Expect(before[name]).NotTo(BeEmpty(), "%s is new", name)
		}
	})

	It("end a run that would change them, until they are named", func() {
		secrets := kubernetes.NewForConfigOrDie(c.Config).CoreV1().Secrets("default")
		password := func() string {
			secret, err := secrets.Get(ctx, "login", metav1.GetOptions{})
			Expect(err).NotTo(HaveOccurred())
			return string(secret.Data[corev1.BasicAuthPasswordKey])
		}
		run := append([]string{"run", existing + "intrudes.yaml", "--config", "e2e/testdata/site/unsettle.yaml"}, there...)

		i := unsettle(run...)
		i.expectExit(3)
		for name, reason := range map[string]string{
			"by-a-step":        "the scenario tried to patch Secret default/login, which is the cluster's and not the run's; to allow that, add --allow-object Secret/default/login",
			"before-a-check":   "--allow-object Secret/default/login",
			"hidden-reference": "the controller was not shown ConfigMap default/navy",
		} {
			Expect(i.result(name).Verdict).To(Equal(oracle.Inconclusive), i.console())
			Expect(i.result(name).Reasons).To(ContainElement(ContainSubstring(reason)), i.console())
		}
		Expect(password()).To(Equal("their-own"))

		unsettle(append(run, "--run", "by-a-step", "--allow-object", "Secret/default/login")...).expectExit(0)
		Expect(password()).To(Equal("overwritten"))
	})
})
