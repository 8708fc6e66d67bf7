package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/unsettle-k8s/unsettle/internal/oracle"
)

var _ = Describe("A scenario with no checks", func() {
	It("passes only if its object can become healthy, and says what was not checked", func() {
		i := unsettle("run", "e2e/testdata/site/health.yaml", "--parallel", "1")
		i.expectExit(3)
		Expect(i.result("never-healthy").Reasons).To(ConsistOf(ContainSubstring("Site/shop did not become healthy: Ready is False")))
		Expect(i.result("meant-to-be-unhealthy").Verdict).To(Equal(oracle.Pass))
		Expect(i.result("healthy-by-a-timer").Verdict).To(Equal(oracle.Pass))
		Expect(i.result("healthy-by-a-timer").Notes).To(ContainElement(ContainSubstring("one of the controller's timers")))
		Expect(i.console()).To(ContainSubstring("no-forbidden checks nothing for controller site"))
	})
})
