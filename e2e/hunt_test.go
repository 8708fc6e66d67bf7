package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
)

const site = "e2e/testdata/site/"

// habits are those of e2e/site. Each breaks the check of its name.
var habits = []string{
	"follows-spec", "restores-children", "order-free", "neighbours-apart", "starts-afresh",
	"restart-changes-nothing", "idle-changes-nothing", "deterministic", "tells-the-user",
}

var _ = Describe("The checks", func() {
	It("each fail on the habit that breaks them", func() {
		i := unsettle("run", site+"checks.yaml", "--parallel", "3")
		i.expectExit(1)
		for _, habit := range habits {
			Expect(broken(i.result(habit))).To(ConsistOf(habit), i.console())
		}
	})

	It("each pass on a legal look-alike", func() {
		i := unsettle("run", site+"checks.yaml", "--set", "HOW=-legally", "--parallel", "3")
		Expect(i.report().Results).To(And(HaveLen(len(habits)), HaveEach(HaveField("Verdict", oracle.Pass))), i.console())
	})

	It("only note that a copy of an outside service's list does not come back", func() {
		i := unsettle("run", "e2e/testdata/sections")
		i.expectExit(0)
		Expect(i.console()).To(ContainSubstring("ConfigMap/news does not come back; but it stands for something that an outside service lists"))
	})
})

var _ = Describe("The hunt", func() {
	hunt := func(args ...string) invocation {
		GinkgoHelper()
		return unsettle(slices.Concat([]string{"hunt"}, args, []string{"--parallel", "2"})...)
	}

	It("finds a bug from a sample alone, as a file that passes once it is fixed", func() {
		i := hunt(site+"sample.yaml", "--set", "HABITS=restart-changes-nothing", "--fail-fast")
		i.expectExit(1)
		Expect(i.report().Hunt.Findings).To(ConsistOf(HaveField("Title", ContainSubstring("after the controller restarts"))), i.console())
		found := filepath.Join(i.out, i.report().Hunt.Findings[0].File)
		replay := unsettle("run", found, "--set", "HABITS=restart-changes-nothing")
		replay.expectExit(1)
		Expect(broken(replay.report().Results[0])).To(ConsistOf("restart-changes-nothing"))
		unsettle("run", found).expectExit(0)
	})

	It("makes a race with the controller's cache happen every time", func() {
		i := hunt(site+"sample.yaml", "--set", "HABITS=trusts-its-cache", "--fail-fast")
		i.expectExit(1)
		Expect(i.report().Hunt.Findings).To(ConsistOf(HaveField("Title", ContainSubstring("is deleted while the controller's watch lags"))), i.console())
	})

	// This controller has so few stories that a hunt ends by itself.
	small := []string{harness + "explore.yaml", "--run", "forgetful"}

	It("does not fail again for a finding that is kept as a known failure", func() {
		i := hunt(append(small, "--fail-fast")...)
		i.expectExit(1)
		found := filepath.Join(i.out, i.report().Hunt.Findings[0].File)
		text, err := os.ReadFile(filepath.Join(root, found))
		Expect(err).NotTo(HaveOccurred())
		Expect(os.WriteFile(filepath.Join(root, found), append(text, "knownFailure: https://example.com/issues/1\n"...), 0o600)).To(Succeed())

		again := hunt(append(small, found)...)
		again.expectExit(0)
		Expect(again.report().Hunt.Findings).To(ConsistOf(HaveField("Known", "https://example.com/issues/1")), again.console())
	})

	It("finds nothing on a sound controller, in two shards that merge", func() {
		merge, tried := []string{"report"}, map[string]int{}
		for _, shard := range []string{"1/2", "2/2"} {
			part := hunt(append(small, "--set", "DO=finish", "--shard", shard)...)
			part.expectExit(0)
			for _, story := range part.report().Hunt.Stories {
				if story.Family == coverage.Faults && strings.Contains(story.Name, "under the fault") {
					tried[story.Name]++
				}
			}
			merge = append(merge, part.out)
		}
		Expect(tried).To(And(Not(BeEmpty()), HaveEach(1)))
		merged := unsettle(merge...)
		merged.expectExit(0)
		Expect(merged.report().Hunt.Tried(coverage.Faults)).To(BeNumerically(">=", len(tried)))
		unsettle(merge[:2]...).expectExit(3)
	})

	DescribeTable("says why a sample cannot be hunted", func(config, sample, why string) {
		file := filepath.Join(GinkgoT().TempDir(), "sample.yaml")
		Expect(os.WriteFile(file, []byte(sample), 0o600)).To(Succeed())
		i := hunt(file, "--config", config)
		i.expectExit(3)
		Expect(i.console()).To(ContainSubstring(why))
	},
		Entry("refused", site+"unsettle.yaml", aSite("replicas: 6"), "spec.replicas"),
		Entry("never ready", site+"unsettle.yaml", aSite("theme: absent"), "waiting for the theme"),
	)
})

func aSite(spec string) string {
	return fmt.Sprintf("{apiVersion: example.com/v1, kind: Site, metadata: {name: shop}, spec: {image: busybox, %s}}", spec)
}
