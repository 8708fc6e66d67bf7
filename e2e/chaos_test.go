package e2e

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/unsettle-k8s/unsettle/internal/backend/cluster"
	"github.com/unsettle-k8s/unsettle/internal/backend/cluster/clustertest"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
)

// afterReadyNotebook returns the arguments that run steps once a Notebook is ready.
func afterReadyNotebook(steps string) []string {
	GinkgoHelper()
	notebook, err := filepath.Abs(filepath.Join(root, "scenarios/notebook/notebook.yaml"))
	Expect(err).NotTo(HaveOccurred())
	file := filepath.Join(GinkgoT().TempDir(), "steps.yaml")
	Expect(os.WriteFile(file, []byte(`apiVersion: unsettle.dev/v1
kind: Scenario
name: steps
steps:
- apply: `+notebook+`
- assert: {expr: "get('Notebook', 'test').status.readyReplicas == 1", within: 1m}
`+steps+"\n"), 0o600)).To(Succeed())
	return []string{"run", file, "--config", "scenarios/notebook/unsettle.yaml"}
}

func chaosStep(kind, spec string) string {
	return "- chaos: {apiVersion: chaos-mesh.org/v1alpha1, kind: " + kind + ", metadata: {name: it}, spec: {mode: all, " + spec + "}}\n"
}

var _ = DescribeTable("A connect or chaos step", func(steps string, verdict oracle.Verdict, text string) {
	i := unsettle(append(afterReadyNotebook(steps), "--deadline", "5s")...)
	Expect(i.result("steps").Verdict).To(Equal(verdict), i.console())
	Expect(i.console()).To(ContainSubstring(text))
},
	Entry("connects by a port's name", "- connect: {service: t*, port: http}", oracle.Pass, ""),
	Entry("needs the Service", "- connect: {service: other, within: 1s}", oracle.Violated, "there is no Service/other"),
	Entry("needs the port", "- connect: {service: test, port: 81, within: 1s}", oracle.Violated, "Service/test has no port 81"),
	Entry("needs a ready pod", `- inject: {name: sick, match: {pod: "*"}, do: unready}
- assert: get('Notebook', 'test').status.readyReplicas == 0
- connect: {service: test, within: 1s}`, oracle.Violated, "Service/test has no ready pod"),
	Entry("needs the pod to have the target port", `- apply: {apiVersion: v1, kind: Service, metadata: {name: stale}, spec: {selector: {notebook-name: test}, ports: [{port: 80}]}}
- connect: {service: stale, within: 1s}`, oracle.Violated, "leads to port 80, which Pod/test-0 does not declare"),

	Entry("kills a container", chaosStep("PodChaos", "action: container-kill, containerNames: [test], selector: {}")+
		"- assert: get('Pod', 'test-0').status.containerStatuses[0].restartCount == 1", oracle.Pass, ""),
	Entry("ends an experiment after its duration", chaosStep("PodChaos", "action: pod-failure, duration: 1s, selector: {}")+
		"- await: {fault: it, ended: true}\n- connect: test", oracle.Pass, ""),
	Entry("doubts an experiment that selects nothing", chaosStep("PodChaos", "action: pod-kill, selector: {labelSelectors: {app: other}}"),
		oracle.Inconclusive, `the experiment "it" selected none`),
	Entry("doubts an experiment that never fires", "- settle: {}\n- controller: stop\n"+
		chaosStep("NetworkChaos", "action: delay, delay: {latency: 1s}, selector: {}, externalTargets: [kubernetes.default.svc]")+"- heal: it",
		oracle.Inconclusive, `the experiment "it" never fired`),
	Entry("does not take a pod's network for the controller's", chaosStep("NetworkChaos", "action: partition, selector: {}"),
		oracle.Inconclusive, "selects Pod/test-0"),
	Entry("skips what only Chaos Mesh can do", chaosStep("NetworkChaos", "action: loss, loss: {loss: '5'}, selector: {}"),
		oracle.Skipped, "needs a cluster with Chaos Mesh"),
)

var _ = DescribeTable("--pause-on-failure leaves the cluster as it was at the failure", func(goOn func(*gexec.Session, io.Writer)) {
	out := filepath.Join(outputs, "paused")
	cmd := exec.Command("bin/unsettle", append(afterReadyNotebook(`- inject: {name: sick, match: {pod: "*"}, do: unready}
- assert: get('Notebook', 'test').status.readyReplicas == 0
- connect: {service: test, within: 1s}`), "--pause-on-failure", "--out", out)...)
	cmd.Dir = root
	stdin, err := cmd.StdinPipe()
	Expect(err).NotTo(HaveOccurred())
	session, err := gexec.Start(cmd, nil, nil)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { session.Terminate().Wait(time.Minute) })

	Eventually(session.Err, 5*time.Minute).Should(gbytes.Say("Enter goes on"))
	words := regexp.MustCompile(`--kubeconfig (\S+) --namespace (\S+)`).FindStringSubmatch(string(session.Err.Contents()))
	config, err := clientcmd.BuildConfigFromFlags("", words[1])
	Expect(err).NotTo(HaveOccurred())
	Expect(kubernetes.NewForConfigOrDie(config).CoreV1().Pods(words[2]).Get(context.Background(), "test-0", metav1.GetOptions{})).
		To(HaveField("Status.ContainerStatuses", ConsistOf(HaveField("Ready", false))), "the fault has not been healed")

	goOn(session, stdin)
	Expect(session.Wait(time.Minute).ExitCode()).To(Equal(1))
	Expect(words[1]).NotTo(BeAnExistingFile())
},
	Entry("until Enter", func(_ *gexec.Session, stdin io.Writer) { Expect(io.WriteString(stdin, "\n")).To(Equal(1)) }),
	Entry("until Ctrl-C", func(session *gexec.Session, _ io.Writer) { session.Interrupt() }),
)

var _ = It("runs on an existing cluster, skips what that cannot do, and leaves nothing there", func() {
	c, err := clustertest.New()
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(c.Stop)
	kubeconfig := filepath.Join(GinkgoT().TempDir(), "kubeconfig")
	Expect(cluster.WriteKubeconfig(kubeconfig, c.Config, "default")).To(Succeed())

	i := unsettle("run", "scenarios/serviceinstance/plan-change-race.yaml", "scenarios/workspace/init-crash.yaml",
		"--cluster", "existing", "--kubeconfig", kubeconfig, "--context", "unsettle")
	Expect(i.result("plan-change-race").Verdict).To(Equal(oracle.Pass), i.console())
	Expect(i.result("init-crash").Verdict).To(Equal(oracle.Skipped), i.console())
	Expect(i.console()).To(ContainSubstring("the pod fault crash needs envtest or kind"))

	i = start([]string{"USE_EXISTING_CLUSTER=true", "KUBECONFIG=" + kubeconfig}, "run", "scenarios/workspace/init-crash.yaml", "--context", "unsettle")
	i.Wait(time.Minute)
	Expect(i.console()).To(ContainSubstring("Using the context unsettle"))
	Expect(i.result("init-crash").Verdict).To(Equal(oracle.Skipped), i.console())

	Expect(cluster.Discover(c.Config)).NotTo(ContainElement(HaveField("Group", "servicecatalog.k8s.io")))
	Expect(kubernetes.NewForConfigOrDie(c.Config).CoreV1().Namespaces().List(context.Background(), metav1.ListOptions{})).
		To(HaveField("Items", Not(ContainElement(HaveField("Name", HavePrefix("unsettle"))))))
})
