package e2e

import (
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"
)

var _ = Describe("A hunt that remembers", func() {
	// tried has the stories that a hunt ran itself, but for the samples as they are written.
	tried := func(i invocation) sets.Set[string] {
		names := sets.New[string]()
		for _, story := range i.report().Hunt.Stories {
			if !story.Earlier && !story.Plain {
				names.Insert(story.Name)
			}
		}
		return names
	}
	small := []string{"hunt", harness + "explore.yaml", "--run", "forgetful", "--parallel", "2"}

	It("checks a finding once, and tries nothing again until the controller changes", func() {
		first := unsettle(small...)
		first.expectExit(1)
		found := first.report()
		second := first.again(small...)
		second.expectExit(1)
		Expect(second.report().Hunt.Findings).To(ConsistOf(HaveField("Cause", found.Hunt.Findings[0].Cause)), second.console())
		Expect(tried(second)).To(BeEmpty())
		Expect(second.report().Runs).To(BeNumerically("<", found.Runs/4))

		fixed := second.again(append(small, "--set", "DO=finish")...)
		fixed.expectExit(0)
		Expect(fixed.report().Hunt.Stories).To(HaveEach(HaveField("Earlier", false)))
	})

	It("goes on after a kill, and says how much of the code has run", func() {
		hunt := []string{"hunt", site + "sample.yaml", "--config", site + "built.yaml", "--parallel", "2"}
		killed := start(nil, hunt...)
		Eventually(func() (string, error) {
			text, err := os.ReadFile(filepath.Join(root, killed.out, "corpus/all.json"))
			return string(text), err
		}).WithTimeout(5 * time.Minute).Should(ContainSubstring(`"family":"world"`))
		killed.Kill().Wait(time.Minute)

		next := killed.again(append(hunt, "--budget", "40s")...)
		Expect(next.report().Hunt.Findings).To(BeEmpty(), next.console())
		Expect(next.console()).To(MatchRegexp(`(?s)in earlier hunts.*Code reached: \d+% of \d+ statements in the reconciler.*Never called: [^\n]*awaitInCache`))
		Expect(filepath.Join(root, next.out, "coverage.out")).To(BeARegularFile())
	})
})
