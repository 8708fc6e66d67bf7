package specs_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/unsettle-k8s/unsettle/harness"
	"github.com/unsettle-k8s/unsettle/harness/specs"
)

func TestSpecs(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "specs")
}

var _ = specs.Describe("A controller in Python", harness.Options{}, "../../e2e/testdata/python")

var _ = ReportAfterSuite("has a spec for the scenario", func(r Report) {
	Expect(r.SpecReports).To(ContainElement(HaveField("LeafNodeText", "python/sign")))
})

var _ = It("matches results", func() {
	broken := harness.Result{Verdict: harness.Violated, Violations: []harness.Violation{{Invariant: "signed"}}}
	Expect(broken).To(specs.Violate("signed"))
	Expect(broken).NotTo(Or(specs.Pass(), specs.Violate("settles")))
	Expect(harness.Result{Verdict: harness.Inconclusive}).NotTo(specs.Pass())
	Expect(harness.Result{Verdict: harness.Pass}).To(specs.Pass())
})
