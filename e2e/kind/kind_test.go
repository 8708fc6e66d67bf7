// Package kind tests the built commands on real kind. `make e2e-kind` builds them first.
package kind

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report"
)

const (
	root    = "../.."
	outputs = ".unsettle/e2e-kind"
	limit   = 45 * time.Minute
)

var (
	image    = "IMAGE=" + cmp.Or(os.Getenv("POD_IMAGE"), "busybox:1.37")
	onKind   = []string{"--cluster", "kind", "--kind-provider", os.Getenv("KIND_PROVIDER"), "--kind-image", os.Getenv("KIND_IMAGE")}
	standIns = []string{"--stand-in-pods"}
	created  = regexp.MustCompile(`Creating the kind cluster (\S+) with (\S+)`)
)

func TestKind(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "unsettle on kind")
}

var _ = BeforeSuite(func() { Expect(os.RemoveAll(filepath.Join(root, outputs))).To(Succeed()) })

// An invocation is one `unsettle run`, running or finished.
type invocation struct {
	*gexec.Session
	out string
}

var invocations int

func start(args ...string) invocation {
	GinkgoHelper()
	out := newOut()
	return command(out, append([]string{"run", "--parallel", "1", "--out", out}, args...)...)
}

func newOut() string {
	invocations++
	return filepath.Join(outputs, fmt.Sprintf("%02d", invocations))
}

func command(out string, args ...string) invocation {
	GinkgoHelper()
	cmd := exec.Command("bin/unsettle", args...)
	cmd.Dir = root
	session, err := gexec.Start(cmd, GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { session.Terminate().Wait(limit) })
	return invocation{session, filepath.Join(root, out)}
}

// results waits for the command to end.
func (i invocation) results() []report.Result {
	GinkgoHelper()
	i.Wait(limit)
	var r report.Report
	read(filepath.Join(i.out, "report.json"), &r)
	return r.Results
}

// cluster returns the name and the engine of the cluster that the command creates.
func (i invocation) cluster() (name, engine string) {
	GinkgoHelper()
	Eventually(i.Err, time.Minute).Should(gbytes.Say(created.String() + "\n"))
	words := created.FindStringSubmatch(string(i.Err.Contents()))
	return words[1], words[2]
}

func read(path string, into any) {
	GinkgoHelper()
	text, err := os.ReadFile(path)
	Expect(err).NotTo(HaveOccurred())
	Expect(json.Unmarshal(text, into)).To(Succeed())
}

func output(command ...string) string {
	GinkgoHelper()
	out, err := exec.Command(command[0], command[1:]...).Output()
	Expect(err).NotTo(HaveOccurred(), "%v", command)
	return string(out)
}

func containers(engine, cluster string) []string {
	GinkgoHelper()
	return strings.Fields(output(engine, "ps", "--all", "--quiet", "--filter", "label=io.x-k8s.kind.cluster="+cluster))
}

// keptCluster returns the flags for a cluster that the specs of an ordered container share. The first to use them creates it.
func keptCluster() (flags func() []string) {
	name := "unsettle-" + rand.String(5)
	AfterAll(func() {
		engine := cmp.Or(os.Getenv("KIND_PROVIDER"), "docker")
		if ids := containers(engine, name); len(ids) > 0 {
			output(append([]string{engine, "rm", "--force", "--volumes"}, ids...)...)
		}
	})
	return func() []string {
		return slices.Concat(onKind, []string{"--kind-name", name, "--keep", "--allow-object", "Node/*"})
	}
}

func verdicts(results []report.Result) map[string]oracle.Verdict {
	byName := map[string]oracle.Verdict{}
	for _, r := range results {
		byName[r.Scenario] = r.Verdict
	}
	return byName
}

var _ = Describe("One kind cluster", Ordered, ContinueOnFailure, func() {
	var name, engine string
	var first invocation
	sound := []string{
		"scenarios/notebook/status-writes-dropped.yaml", // it ends with an HTTP request to the notebook
		"scenarios/notebook/pod-kill.yaml",
		"scenarios/workspace/init-crash.yaml",
		"scenarios/serviceinstance/plan-change-race.yaml",
		"--set", image,
	}
	kubectl := func(args ...string) string {
		GinkgoHelper()
		return output(append([]string{engine, "exec", name + "-control-plane", "kubectl", "--kubeconfig=/etc/kubernetes/admin.conf"}, args...)...)
	}

	BeforeAll(func() {
		first = start(append(append(sound, "--keep"), onKind...)...)
		name, engine = first.cluster()
		DeferCleanup(func() {
			first.Terminate().Wait(limit)
			if ids := containers(engine, name); len(ids) > 0 {
				output(append([]string{engine, "rm", "--force", "--volumes"}, ids...)...)
			}
		})
	})

	It("passes the sound controllers, as envtest does", func() {
		onEnvtest := verdicts(start(sound...).results())
		Expect(onEnvtest).To(And(HaveLen(4), HaveEach(oracle.Pass)))
		Expect(verdicts(first.results())).To(Equal(onEnvtest))
	})

	It("has an init container really exit 1", func() {
		var result report.Result
		Expect(first.results()).To(ContainElement(HaveField("Scenario", "init-crash"), &result))
		var h history.History
		read(filepath.Join(first.out, result.Dir, "history.json"), &h)
		pod, _ := h.Kinds.Find("Pod")
		Expect(json.Marshal(h.Final().List(pod))).To(And(
			ContainSubstring(`"containerID":"containerd://`), ContainSubstring(`"exitCode":1,`), ContainSubstring("CrashLoopBackOff"),
		))
	})

	DescribeTable("catches a defect, as envtest does", func(scenario, defect, invariant string, more ...string) {
		args := append([]string{"scenarios/" + scenario + ".yaml", "--set", "DEFECT=" + defect}, more...)
		there := start(append(append(args, "--kind-name", name), onKind...)...)
		for _, i := range []invocation{start(args...), there} {
			Expect(i.results()).To(ConsistOf(HaveField("Violations", ContainElement(HaveField("Invariant", invariant)))))
			Expect(i.ExitCode()).To(Equal(1))
		}
		Expect(filepath.Join(there.out, there.results()[0].Dir, "kind", name+"-control-plane", "kubelet.log")).To(BeARegularFile())
	},
		Entry(nil, "notebook/status-writes-dropped", "null-conditions", "connect-ready", "--set", image),
		Entry(nil, "workspace/init-crash", "ignore-init-containers", "failing-pod-is-error", "--set", image),
		Entry(nil, "serviceinstance/plan-change-race", "plan-from-spec", "p7-delete-carries-failed-plan"),
	)

	It("is left as it was found", func() {
		Expect(kubectl("get", "crds,mutatingwebhookconfigurations", "--output=name")).To(BeEmpty())
		Expect(kubectl("get", "namespaces", "--output=name")).NotTo(ContainSubstring("unsettle"))
		Expect(kubectl("get", "configmaps", "--output=name")).NotTo(ContainSubstring("unsettle"))
	})
})

var _ = DescribeTable("An interrupt deletes the cluster", func(when func(i invocation, engine, name string)) {
	i := start(append([]string{"scenarios/notebook/create.yaml", "--set", image, "--repeat", "100"}, onKind...)...)
	name, engine := i.cluster()
	when(i, engine, name)
	Expect(i.Interrupt().Wait(2 * time.Minute).ExitCode()).To(Equal(4))
	Expect(containers(engine, name)).To(BeEmpty())
	Expect(output("ps", "-A", "-o", "args=")).NotTo(ContainSubstring(name))
},
	Entry("while it is being created", func(_ invocation, engine, name string) {
		Eventually(func() []string { return containers(engine, name) }, limit, time.Second).ShouldNot(BeEmpty())
	}),
	Entry("during a run", func(i invocation, _, _ string) { Eventually(i.Out, limit).Should(gbytes.Say("PASS")) }),
)
