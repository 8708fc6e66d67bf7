package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
)

var _ = Describe("Recording", func() {
	const notebook = "scenarios/notebook/unsettle.yaml"
	var dir string
	BeforeEach(func() { dir = GinkgoT().TempDir() })
	written := func(name string) string {
		GinkgoHelper()
		text, err := os.ReadFile(filepath.Join(dir, name))
		Expect(err).NotTo(HaveOccurred())
		return string(text)
	}

	It("turns kubectl and a Go suite into scenarios that pass 5 times of 5", func() {
		suite := start(nil, "record", "--config", notebook, "--to", dir, "--", "go", "test", "-count=1", "./e2e/testdata/record")
		i := unsettle("record", "--config", notebook, "--to", dir, "--", "sh", "e2e/testdata/record/kubectl.sh")
		i.expectExit(7)
		Expect(string(i.Out.Contents())).To(And(HavePrefix("notebook.kubeflow.org/lab created\n"), Not(ContainSubstring("KEPT"))))
		Expect(i.console()).To(And(ContainSubstring("sh failed with exit code 7"), ContainSubstring("Not replayed: exec of Pod/lab-0")))
		text := written("notebook-lab.yaml")
		for _, want := range []string{
			"# Left out as clean-up: deleting Notebook/lab.", "# Not replayed: exec of Pod/lab-0.", "readyReplicas: 1", "${SECRET_1_BASE64}",
			"merge: {metadata: {labels: {tier: gold}}}", "merge: {metadata: {labels: {tier: silver}}}", "merge: {spec: {replicas: 2}}",
			"delete: {kind: Pod, name: web-*-*}", "merge: {metadata: {annotations: {kubeflow-resource-stopped: now}}}",
		} {
			Expect(text).To(ContainSubstring(want))
		}
		Expect(text).NotTo(MatchRegexp(`hunter2|aHVudGVy|resourceVersion|uid:|last-applied|namespace:`))

		suite.Wait(20 * time.Minute)
		suite.expectExit(0)
		Expect(written("notebook-stopped.yaml")).To(And(ContainSubstring("db.${NAMESPACE}.svc"), ContainSubstring("readyReplicas: 0"), Not(ContainSubstring("served"))))
		Expect(written("notebook-served.yaml")).To(ContainSubstring("delete: {kind: Service, name: served}"))

		replay := unsettle("run", dir, "--repeat", "5", "--parallel", "3")
		replay.expectExit(0)
		Expect(replay.report().Results).To(HaveLen(3 * 5))
	})

	It("fails a command that succeeds while the controller breaks an invariant, and sets its scenario apart", func() {
		i := unsettle("record", "--config", harness+"unsettle.yaml", "--to", dir, "--", "kubectl", "create", "configmap", "order", "--from-literal=do=panic")
		i.expectExit(1)
		Expect(broken(i.result("session"))).To(ConsistOf("no-crash"))
		Expect(written(".failed/configmap-order.yaml")).To(HavePrefix("# Set apart: its replay breaks no-crash"))
	})

	It("keeps what a command did until it was interrupted, and leaves nothing running", func() {
		i := start(nil, "record", "--config", notebook, "--to", dir, "--", "sh", "-c", "kubectl create configmap kept >&2; sleep 600 & echo $!; wait")
		Eventually(i.Out, 5*time.Minute).Should(gbytes.Say(`\d+\n`))
		child, err := strconv.Atoi(strings.TrimSpace(string(i.Out.Contents())))
		Expect(err).NotTo(HaveOccurred())
		i.Terminate().Wait(time.Minute)
		i.expectExit(4)
		Expect(written(".failed/configmap-kept.yaml")).To(And(ContainSubstring("interrupted"), ContainSubstring("name: kept")))
		Expect(family(child)).To(BeEmpty())
	})
})
