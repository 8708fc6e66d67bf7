package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/unsettle-k8s/unsettle/internal/oracle"
)

var _ = It("The fake node treats containers, volumes and experiments as a real one does", func() {
	i := unsettle("run", "e2e/testdata/node", "--parallel", "1")
	i.expectExit(0)
	Expect(i.report().Results).To(HaveEach(HaveField("Verdict", oracle.Pass)))
})
