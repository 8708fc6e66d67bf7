package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/unsettle-k8s/unsettle/internal/oracle"
)

var _ = Describe("A controller that keeps writing", func() {
	It("breaks settles without being waited out, unless it only renews a lock", func() {
		i := unsettle("run", harness+"loops.yaml", "--parallel", "1")
		Expect(broken(i.result("loop-in-an-advance"))).To(ConsistOf("settles"), i.console())
		Expect(i.result("election-through-a-configmap").Verdict).To(Equal(oracle.Pass), i.console())
	})
})
