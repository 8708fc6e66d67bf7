package e2e

import (
	"runtime"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/unsettle-k8s/unsettle/internal/oracle"
)

var _ = Describe("The skipped clock", func() {
	BeforeEach(func() {
		if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
			Skip("clocks are moved only on linux/amd64")
		}
	})

	It("tells a slow controller from a stuck one, and leaves nothing to the next run", func() {
		i := unsettle("run", "e2e/testdata/clock/clock.yaml", "--parallel", "1")
		i.expectExit(1)
		for _, result := range i.report().Results {
			Expect(result.Verdict).To(BeEquivalentTo(result.Labels["want"]), result.Scenario+"\n"+result.Story)
		}
		Expect(i.result("recovers-by-its-timer").Notes).To(ConsistOf(MatchRegexp(`recovered after (4m 5\ds|5m.*), by its own timer`)))
		Expect(i.result("never-recovers").Story).To(MatchRegexp(`\(1[45]m.* skipped\)`))
		Expect(i.result("no-advance-on-the-real-clock").Reasons).To(ConsistOf(ContainSubstring("the clock is real")))
	})

	It("keeps a lease for a day", func() {
		i := unsettle("run", deployed+"a-day.yaml")
		Expect(i.result("the-lease-lasts-a-day").Verdict).To(Equal(oracle.Pass), i.console())
	})

	It("says so where it cannot move a controller", func() {
		i := unsettle("run", "e2e/testdata/clock/wrapped.yaml")
		Expect(i.console()).To(ContainSubstring("The clock is real: that of the controller subject cannot be moved: it is not a Go program"))
		Expect(i.result("wrapped").Verdict).To(Equal(oracle.Skipped))
	})
})
