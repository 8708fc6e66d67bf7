// Package specs makes Ginkgo specs of unsettle's scenarios, and has Gomega matchers for their results.
package specs

import (
	"slices"
	"strings"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega/gcustom"
	"github.com/onsi/gomega/types"

	"github.com/unsettle-k8s/unsettle/harness"
)

// Describe declares a container with one spec for each scenario in the given files and
// folders. A scenario's labels are the spec's, as "name" or "name:value".
func Describe(text string, options harness.Options, paths ...string) bool {
	// The specs share control planes, so they must stay in one process.
	return ginkgo.Describe(text, ginkgo.Offset(1), ginkgo.Ordered, ginkgo.ContinueOnFailure, func() {
		suite, err := harness.Load(options, paths...)
		if err != nil {
			ginkgo.It("has valid scenarios", func() { ginkgo.Fail(err.Error()) })
			return
		}
		ginkgo.BeforeAll(func() { ginkgo.DeferCleanup(suite.Close) })
		for _, c := range suite.Cases() {
			ginkgo.It(c.Name, labels(c), func(ctx ginkgo.SpecContext) {
				switch result := c.Run(ctx); {
				case result.Err() != nil:
					ginkgo.Fail(result.String())
				case result.Verdict != harness.Pass:
					ginkgo.Skip(result.String())
				default:
					ginkgo.GinkgoWriter.Println(result)
				}
			})
		}
	})
}

func labels(c harness.Case) (labels ginkgo.Labels) {
	for name, value := range c.Labels {
		// Ginkgo keeps the slash for its own queries.
		labels = append(labels, strings.TrimSuffix(strings.ReplaceAll(name, "/", "_")+":"+value, ":"))
	}
	slices.Sort(labels)
	return labels
}

// Pass matches a harness.Result whose verdict is pass.
func Pass() types.GomegaMatcher {
	return gcustom.MakeMatcher(func(r harness.Result) (bool, error) { return r.Verdict == harness.Pass, nil }).
		WithTemplate("Expected the run {{.To}} pass:\n{{.Actual}}")
}

// Violate matches a harness.Result in which the named invariant broke.
func Violate(invariant string) types.GomegaMatcher {
	return gcustom.MakeMatcher(func(r harness.Result) (bool, error) {
		return slices.ContainsFunc(r.Violations, func(v harness.Violation) bool { return v.Invariant == invariant }), nil
	}).WithTemplate("Expected the run {{.To}} break {{.Data}}:\n{{.Actual}}", invariant)
}
