package e2e

import (
	"os"
	"path/filepath"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report"
)

const harness = "e2e/testdata/harness/"

var _ = Describe("The harness", func() {
	It("raises no false alarm on awkward but sound behaviour", func() {
		i := unsettle("run", harness+"pass.yaml")
		i.expectExit(0)
		Expect(i.console()).To(ContainSubstring("of pods/attach was refused"))
	})

	It("judges by what happened, whatever it was called", func() {
		i := unsettle("run", harness+"verdicts.yaml")
		i.expectExit(1)
		for _, result := range i.report().Results {
			Expect(result.Verdict).To(BeEquivalentTo(result.Labels["want"]), result.Scenario+"\n"+result.Story)
		}
		Expect(i.result("a-loop-of-errors").Notes).To(ConsistOf(And(ContainSubstring("loop of errors"), ContainSubstring("out of luck"))))
		// A client that resumes opens a watch. One that starts again syncs first.
		run, err := report.Result{Dir: filepath.Join(root, i.out, i.result("a-closed-watch-resumes").Dir)}.Open()
		Expect(err).NotTo(HaveOccurred())
		broke := slices.IndexFunc(run.History.Entries, func(e history.Entry) bool { return e.Watch != nil && e.Watch.State == history.Broken })
		for _, e := range run.History.Entries[broke:] {
			Expect(e.Watch != nil && e.Watch.State == history.Syncing || e.Request != nil && e.Request.Verb == "list").To(BeFalse(), "it listed again")
		}
	})

	It("names what each bad controller breaks", func() {
		i := unsettle("run", harness+"fail.yaml")
		i.expectExit(1)
		for name, want := range map[string][2]string{
			"recovered-panic":  {"no-crash", "as ordered"},
			"exit":             {"no-crash", "exit status 3"},
			"heartbeat":        {"settles", "data.beat"},
			"invalid-write":    {"no-stuck-write", "422"},
			"finalizer":        {"deletion-completes", "example.com/never"},
			"forgotten-error":  {"done", "data.done is missing"},
			"false-assertion":  {"assert", `is "true", want "never"`},
			"lapsed-assertion": {"assert", "had to stay true"},
			"accepted-step":    {"assert", "want it refused"},
			"second-volume":    {"one-volume", "is 2, want at most 1"},
		} {
			Expect(i.result(name).Violations).To(ConsistOf(And(
				HaveField("Invariant", want[0]), HaveField("Message", ContainSubstring(want[1])))), name)
		}
	})

	It("exits 3 when a run tests nothing", func() {
		i := unsettle("run", harness+"inconclusive.yaml")
		i.expectExit(3)
		Expect(i.result("unfired-fault").Reasons).To(ConsistOf(ContainSubstring(`the fault "idle" never fired`)))
		Expect(i.result("absent-kind").Reasons).To(ConsistOf(ContainSubstring("no Deployment appears")))
		Expect(i.result("nothing-left-to-check").Reasons).To(ConsistOf(ContainSubstring("no Secret was left")))
		Expect(i.result("unmet-await").Reasons).To(ConsistOf(ContainSubstring("waited 500ms for delete pods")))
		Expect(i.result("nothing-to-refuse").Reasons).To(ConsistOf(ContainSubstring(`"misspelt" not found`)))
	})

	It("lets a violation outrank an inconclusive run", func() {
		unsettle("run", harness+"inconclusive.yaml", harness+"fail.yaml", "--run", "^(exit|absent-kind)$").expectExit(1)
	})

	It("exits 4 with the last log lines when the controller cannot start", func() {
		i := unsettle("run", harness+"litter.yaml", "--set", "FAIL_AT_START=no licence")
		i.expectExit(4)
		Expect(i.result("litter").Verdict).To(Equal(oracle.Error))
		Expect(i.console()).To(ContainSubstring("cannot start: no licence"))
	})

	It("leaves no object for the next run, and keeps each run's history and log", func() {
		i := unsettle("run", harness+"litter.yaml", "--repeat", "2", "--parallel", "1")
		i.expectExit(0)
		Expect(i.report().Runs).To(Equal(2))
		for _, result := range i.report().Results {
			Expect(filepath.Join(root, i.out, result.Dir, "history.json")).To(BeARegularFile())
			Expect(filepath.Join(root, i.out, result.Dir, "subject.log")).To(BeARegularFile())
		}
	})

	DescribeTable("exits 2 on a mistake, and says where it is", func(step, message string) {
		file := filepath.Join(GinkgoT().TempDir(), "bad.yaml")
		Expect(os.WriteFile(file, []byte("apiVersion: unsettle.dev/v1\nkind: Scenario\nsteps:\n  - "+step+"\n"), 0o600)).To(Succeed())
		i := unsettle("run", file, "--config", harness+"unsettle.yaml")
		i.expectExit(2)
		Expect(i.console()).To(ContainSubstring("bad.yaml:4: " + message))
	},
		Entry("in a key", "setle: {}", `unknown key "setle"; did you mean "settle"?`),
		Entry("that only the server sees", "apply: {apiVersion: v1, kind: Pod, metadata: {name: empty}}", "the API server refused to apply Pod/empty"),
	)

	It("exits 2 on a --set that nothing uses", func() {
		i := unsettle("run", "scenarios/notebook/create.yaml", "--set", "DEFCT=null-conditions")
		i.expectExit(2)
		Expect(i.console()).To(ContainSubstring(`did you mean "DEFECT"?`))
	})
})
