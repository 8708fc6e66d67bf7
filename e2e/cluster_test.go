package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/unsettle-k8s/unsettle/internal/oracle"
)

var _ = Describe("The cluster", func() {
	// On one control plane and in the order of their names, so the last shows that the others left nothing.
	It("has a real one's controllers, scheduling, volumes and node failures", func() {
		i := unsettle("run", "e2e/testdata/cluster", "--parallel", "1")
		i.expectExit(0)
		Expect(i.report().Results).To(HaveEach(HaveField("Verdict", oracle.Pass)))
	})
})
