package e2e

import (
	"maps"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
)

var _ = Describe("The explorer", func() {
	// onlyFinding returns the file of an exploration's one finding.
	onlyFinding := func(i invocation) string {
		GinkgoHelper()
		i.expectExit(1)
		findings := i.report().Explorations[0].Findings
		Expect(findings).To(HaveLen(1), i.console())
		Expect(findings[0].Reproduced).To(Equal(findings[0].Replays), i.console())
		return filepath.Join(i.out, findings[0].File)
	}

	It("finds null-conditions from a scenario with no faults, as a file that passes once it is fixed", func() {
		found := onlyFinding(unsettle("explore", "scenarios/notebook/create.yaml", "--set", "DEFECT=null-conditions", "--deadline", "5s", "--parallel", "4"))
		replay := unsettle("run", found, "--set", "DEFECT=null-conditions", "--deadline", "5s")
		replay.expectExit(1)
		Expect(broken(replay.report().Results[0])).To(ContainElement("conditions-valid"))
		unsettle("run", found).expectExit(0)
	})

	It("finds a lost update with no invariant, by the state that it leaves", func() {
		i := unsettle("explore", harness+"explore.yaml", "--run", "forgetful", "--parallel", "4")
		found := onlyFinding(i)
		Expect(i.console()).To(ContainSubstring(`ConfigMap/order data.done is missing, want "true"`))
		unsettle("run", found).expectExit(1)
		unsettle("run", found, "--set", "DO=finish").expectExit(0)
	})

	It("finds a second child with a generated name", func() {
		i := unsettle("explore", harness+"explore.yaml", "--run", "generated-child", "--parallel", "4")
		onlyFinding(i)
		Expect(i.console()).To(ContainSubstring("Secret/order-*#2 exists, and should not"))
	})

	It("finds nothing on a sound controller, and tries the same points in three shards", func() {
		sound := []string{"explore", harness + "explore.yaml", "--run", "forgetful", "--set", "DO=finish", "--parallel", "3"}
		whole := unsettle(sound...)
		whole.expectExit(0)
		want := whole.report().Explorations[0].Points
		Expect(want).To(And(Not(BeEmpty()), Not(ContainElement(Not(Equal(coverage.Passed))))))

		merge, tried := []string{"report"}, map[string]coverage.Outcome{}
		for _, shard := range []string{"1/3", "2/3", "3/3"} {
			part := unsettle(append(sound, "--shard", shard)...)
			part.expectExit(0)
			maps.Copy(tried, part.report().Explorations[0].Points)
			merge = append(merge, part.out)
		}
		Expect(tried).To(Equal(want))

		merged := unsettle(merge...)
		merged.expectExit(0)
		Expect(merged.report().Explorations[0].Coverage).To(Equal(whole.report().Explorations[0].Coverage))
		unsettle(merge[:3]...).expectExit(3)
	})
})

var _ = Describe("Flake hunting", func() {
	It("brings out null-conditions with jitter alone, and prints the failure rate", func() {
		i := unsettle("run", "scenarios/notebook/create.yaml", "--set", "DEFECT=null-conditions", "--deadline", "3s",
			"--jitter", "--seed", "1", "--repeat", "100", "--until-failure", "--parallel", "4")
		i.expectExit(1)
		Expect(i.report().Runs).To(BeNumerically("<", 100))
		Expect(i.console()).To(And(ContainSubstring("Failure rate of create"), MatchRegexp(`--jitter --seed \d+`)))
	})

	It("does not trouble the sound controller", func() {
		i := unsettle("run", "scenarios/notebook/create.yaml", "--jitter", "--seed", "1", "--repeat", "9")
		i.expectExit(0)
		Expect(strings.Count(i.console(), "PASS")).To(Equal(9))
	})
})
