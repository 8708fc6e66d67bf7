package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
)

const site = "e2e/testdata/site/"

// habits are those of e2e/site. Each breaks the check of its name.
var habits = []string{
	"follows-spec", "restores-children", "order-free", "neighbours-apart", "starts-afresh",
	"restart-changes-nothing", "idle-changes-nothing", "deterministic", "tells-the-user", "leaves-nothing",
}

// long marks the hunts that `make e2e-long` runs, each of which takes a minute or more.
var long = Label("long")

const depot = "e2e/testdata/depot/"

// dayTwoHabits are those of e2e/depot.
var dayTwoHabits = []string{
	"lies", "stays-broken", "fights-the-autoscaler", "fights-a-webhook", "misses-a-watch", "rolls-to-scale", "drops-the-claim",
	"keeps-old-pods", "drops-a-change", "ignores-a-field", "waits-in-line", "polls-them-all", "cannot-go",
}

var _ = Describe("The checks", func() {
	// Their golden histories cover the rest.
	It("see what an autoscaler, kubectl and a webhook do to a child", func() {
		i := unsettle("run", depot+"checks.yaml", depot+"look-alikes.yaml", "--run", "fights|undoes", "--parallel", "1")
		Expect(broken(i.result("fights-the-autoscaler"))).To(ConsistOf("shares-children"), i.console())
		Expect(broken(i.result("fights-a-webhook"))).To(ConsistOf("shares-children"), i.console())
		Expect(i.result("undoes-a-restart").Notes).To(ContainElement(ContainSubstring("restartedAt")), i.console())
	})

	It("each fail on the habit that breaks them", func() {
		i := unsettle("run", site+"checks.yaml", "--parallel", "3")
		i.expectExit(1)
		for _, habit := range habits {
			Expect(broken(i.result(habit))).To(ConsistOf(habit), i.console())
		}
	})

	It("each pass on a legal look-alike", func() {
		i := unsettle("run", site+"checks.yaml", "--set", "HOW=-legally", "--parallel", "3")
		Expect(i.report().Results).To(And(HaveLen(len(habits)), HaveEach(HaveField("Verdict", oracle.Pass))), i.console())
	})

	It("do not take a diary, a finished object, a refusal, a random name or a timer's work for a bug", func() {
		unsettle("run", site+"look-alikes.yaml", "--parallel", "3").expectExit(0)
	})

	It("only note that a copy of an outside service's list does not come back", func() {
		i := unsettle("run", "e2e/testdata/sections")
		i.expectExit(0)
		Expect(i.console()).To(ContainSubstring("ConfigMap/news does not come back; but it stands for something that an outside service lists"))
	})
})

var _ = Describe("The hunt", func() {
	hunt := func(args ...string) invocation {
		GinkgoHelper()
		return unsettle(slices.Concat([]string{"hunt"}, args, []string{"--parallel", "2"})...)
	}

	It("finds a bug from a sample alone, as a file that passes once it is fixed", func() {
		i := hunt(site+"sample.yaml", "--set", "HABITS=restart-changes-nothing", "--fail-fast")
		i.expectExit(1)
		Expect(i.report().Hunt.Findings).To(ConsistOf(HaveField("Title", "Deployment's pods are replaced when the controller restarts")), i.console())
		found := filepath.Join(i.out, i.report().Hunt.Findings[0].File)
		replay := unsettle("run", found, "--set", "HABITS=restart-changes-nothing")
		replay.expectExit(1)
		Expect(broken(replay.report().Results[0])).To(ConsistOf("restart-changes-nothing"))
		unsettle("run", found).expectExit(0)
	})

	It("makes a race with the controller's cache happen every time", long, func() {
		i := hunt(fileWith(aSite("replicas: 0")), "--config", site+"unsettle.yaml", "--set", "HABITS=trusts-its-cache", "--fail-fast")
		i.expectExit(1)
		Expect(i.report().Hunt.Findings).To(ConsistOf(HaveField("Faults", ContainSubstring("is deleted while the controller's watch lags"))), i.console())
	})

	It("makes a finding of a crash that does not come every time, with a replay that repeats it", func() {
		file := fileWith(aSite("replicas: 0, greeting: Hello"))
		i := hunt(file, "--config", site+"unsettle.yaml", "--set", "HABITS=unlucky", "--fail-fast")
		i.expectExit(1)
		Expect(i.console()).To(ContainSubstring("Likely at fault: e2e/site/reconcile.go:"))
		replay := regexp.MustCompile(`Replay: unsettle (run .* --until-failure)`).FindStringSubmatch(i.console())
		Expect(replay).NotTo(BeNil(), i.console())
		again := unsettle(append(strings.Fields(replay[1]), "--parallel", "2")...)
		again.expectExit(1)
		Expect(again.console()).To(ContainSubstring("no greeting"))
	})

	It("finds another bug of a check for which one is known", long, func() {
		known := fileWith(`{apiVersion: unsettle.dev/v1, kind: Scenario, knownFailure: "https://example.com/1", checks: [follows-spec], steps: [apply: ` +
			aSite("replicas: 0") + `, settle: {}, patch: {kind: Site, name: shop, merge: {spec: {greeting: Hello}}}]}`)
		i := hunt(fileWith(aSite("replicas: 0")), known, "--config", site+"unsettle.yaml", "--set", "HABITS=follows-spec,stale-variables", "--fail-fast")
		i.expectExit(1)
		Expect(i.report().Hunt.Findings).To(ConsistOf(
			HaveField("Known", "https://example.com/1"), HaveField("Cause", "follows-spec: ConfigMap data.variables")), i.console())
	})

	It("makes only a note of what a slow timer puts right", long, func() {
		i := hunt(fileWith(aSite("replicas: 0")), "--config", site+"unsettle.yaml", "--set", "HABITS=polls-slowly", "--budget", "90s")
		Expect(i.report().Hunt.Findings).To(BeEmpty(), i.console())
		Expect(i.report().Hunt.Notes).To(ContainElement(HaveField("Perhaps", oracle.MendedByATimer)), i.console())
	})

	It("makes only a note of a change that waits for a call which no fake answers", long, func() {
		i := hunt(depot+"sample.yaml", "--set", "HABITS=drains-first", "--budget", "90s")
		Expect(i.report().Hunt.Findings).To(BeEmpty(), i.console())
		Expect(i.report().Hunt.Notes).To(ContainElement(HaveField("Perhaps", ContainSubstring("/drain"))), i.console())
	})

	It("breaks the pods, and finds that they cannot be mended", long, func() {
		i := hunt(depot+"sample.yaml", "--set", "HABITS=stays-broken", "--fail-fast")
		Expect(i.report().Hunt.Findings).To(ConsistOf(HaveField("Harm", coverage.Stuck)), i.console())
		unsettle("run", filepath.Join(i.out, i.report().Hunt.Findings[0].File)).expectExit(0)
	})

	It("finds a bundled defect", func() {
		i := hunt("scenarios/serviceinstance/broker.yaml", "scenarios/serviceinstance/instance.yaml", "--set", "DEFECT=no-mitigation", "--fail-fast")
		i.expectExit(1)
		unsettle("run", filepath.Join(i.out, i.report().Hunt.Findings[0].File)).expectExit(0)
	})

	It("takes a primary away, and finds two when it is back", long, func() {
		i := hunt("scenarios/database/database.yaml", "--set", "DEFECT=keeps-old-primary", "--fail-fast")
		i.expectExit(1)
		Expect(i.console()).To(ContainSubstring("SplitBrain"))
		unsettle("run", filepath.Join(i.out, i.report().Hunt.Findings[0].File)).expectExit(0)
	})

	It("finds the demo's defect", func() {
		i := hunt("scenarios/notebook/notebook.yaml", "--set", "DEFECT=null-conditions", "--fail-fast")
		i.expectExit(1)
		Expect(i.report().Hunt.Findings).To(ContainElement(HaveField("Check", "conditions-valid")), i.console())
	})

	It("does not pass if a sample that was named is refused", func() {
		refused := fileWith(aSite("replicas: 6"))
		i := hunt(site+"sample.yaml", refused, "--config", site+"unsettle.yaml", "--budget", "30s")
		i.expectExit(3)
		Expect(i.report().Results).To(ContainElement(HaveField("Reasons", ContainElement(ContainSubstring("spec.replicas")))), i.console())
	})

	It("takes another sample if the plainest never becomes healthy", func() {
		i := hunt("--config", "e2e/testdata/broken-sample/unsettle.yaml", "--budget", "30s")
		Expect(i.report().Hunt.Subjects).To(ConsistOf("Site/blog"), i.console())
		Expect(i.console()).To(And(ContainSubstring("waiting for the theme"), MatchRegexp(`blog.yaml was tried in place of \S*shop.yaml`)))
	})

	// This controller has so few stories that a hunt ends by itself.
	small := []string{harness + "explore.yaml", "--run", "forgetful"}

	It("keeps a Job running, and restarts the controller meanwhile", func() {
		i := hunt(append(small, "--set", "DO=run-a-job", "--deadline", "2m", "--fail-fast")...)
		i.expectExit(1)
		Expect(i.report().Hunt.Findings).To(ConsistOf(HaveField("Title", Equal("Controller panics after it restarts while a job keeps running"))), i.console())
	})

	It("does not fail again for a finding that is kept as a known failure", long, func() {
		i := hunt(append(small, "--fail-fast")...)
		i.expectExit(1)
		found := filepath.Join(i.out, i.report().Hunt.Findings[0].File)
		text, err := os.ReadFile(filepath.Join(root, found))
		Expect(err).NotTo(HaveOccurred())
		Expect(os.WriteFile(filepath.Join(root, found), append(text, "knownFailure: https://example.com/issues/1\n"...), 0o600)).To(Succeed())

		again := hunt(append(small, found)...)
		again.expectExit(0)
		Expect(again.report().Hunt.Findings).To(ConsistOf(HaveField("Known", "https://example.com/issues/1")), again.console())
	})

	It("finds nothing on a sound controller, in two shards that merge", func() {
		merge, tried := []string{"report"}, map[string]int{}
		for _, shard := range []string{"1/2", "2/2"} {
			part := hunt(append(small, "--set", "DO=finish", "--shard", shard)...)
			part.expectExit(0)
			for _, story := range part.report().Hunt.Stories {
				if story.Family == coverage.Faults && strings.Contains(story.Name, "under the fault") {
					tried[story.Name]++
				}
			}
			merge = append(merge, part.out)
		}
		Expect(tried).To(And(Not(BeEmpty()), HaveEach(1)))
		merged := unsettle(merge...)
		merged.expectExit(0)
		Expect(merged.report().Hunt.Tried(coverage.Faults)).To(BeNumerically(">=", len(tried)))
		unsettle(merge[:2]...).expectExit(3)
	})

	DescribeTable("says why a sample cannot be hunted", func(config, sample, why string) {
		i := hunt(fileWith(sample), "--config", config)
		i.expectExit(3)
		Expect(i.console()).To(ContainSubstring(why))
	},
		Entry("refused", site+"unsettle.yaml", aSite("replicas: 6"), "spec.replicas"),
		Entry("never ready", site+"unsettle.yaml", aSite("theme: absent"), "waiting for the theme"),
		Entry("the manifests lack a right", "e2e/testdata/no-rights/unsettle.yaml", aSite("replicas: 1"), "and the manifests were e2e/testdata/site/crd.yaml, e2e/testdata/no-rights/manager.yaml"),
	)
})

// fileWith returns a new file with some text.
func fileWith(text string) string {
	GinkgoHelper()
	file := filepath.Join(GinkgoT().TempDir(), "sample.yaml")
	Expect(os.WriteFile(file, []byte(text), 0o600)).To(Succeed())
	return file
}

func aSite(spec string) string {
	return fmt.Sprintf("{apiVersion: example.com/v1, kind: Site, metadata: {name: shop}, spec: {image: busybox, %s}}", spec)
}
