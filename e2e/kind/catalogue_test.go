package kind

import (
	"maps"
	"path"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/unsettle-k8s/unsettle/controllers/database"
	"github.com/unsettle-k8s/unsettle/controllers/notebook"
	"github.com/unsettle-k8s/unsettle/controllers/serviceinstance"
	"github.com/unsettle-k8s/unsettle/controllers/workspace"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report"
)

// skipped has the scenarios that need an hour to pass.
var skipped = []string{"busy-not-culled", "started-after-cull"}

var _ = DescribeTable("With stand-in pods, the verdicts are those of envtest", func(folder string) {
	want := verdicts(start(folder).results())
	Expect(want).To(HaveEach(oracle.Pass))
	for name := range want {
		if slices.Contains(skipped, name) {
			want[name] = oracle.Skipped
		}
	}
	Expect(verdicts(start(slices.Concat([]string{folder}, onKind, standIns)...).results())).To(Equal(want))
},
	Entry(nil, "scenarios/notebook"), Entry(nil, "scenarios/workspace"), Entry(nil, "scenarios/serviceinstance"), Entry(nil, "scenarios/database"),
	Entry(nil, "e2e/testdata/kind"),
)

var _ = Describe("What a hunt finds", func() {
	for _, subject := range []struct{ defects, samples []string }{
		{notebook.Defects, []string{"scenarios/notebook/notebook.yaml"}},
		{workspace.Defects, []string{"scenarios/workspace/kind.yaml", "scenarios/workspace/workspace.yaml"}},
		{serviceinstance.Defects, []string{"scenarios/serviceinstance/broker.yaml", "scenarios/serviceinstance/instance.yaml"}},
		{database.Defects, []string{"scenarios/database/database.yaml"}},
	} {
		for _, defect := range subject.defects {
			if unhunted[defect] != "" {
				continue
			}
			It("is seen on kind: "+defect, func() {
				out := newOut()
				hunt := command(out, append([]string{"hunt", "--out", out, "--set", "DEFECT=" + defect, "--budget", "5m", "--fail-fast"}, subject.samples...)...)
				Expect(hunt.Wait(limit).ExitCode()).To(Equal(1))

				Expect(command(out, append([]string{"replay", out}, onKind[2:]...)...).Wait(limit).ExitCode()).To(Equal(0))
				marked, err := report.Read(hunt.out)
				Expect(err).NotTo(HaveOccurred())
				Expect(marked.Hunt.Findings).To(HaveEach(HaveField("OnKind.Result", coverage.Seen)))
			})
		}
	}
})

// unhunted has the defects for which no hunt of a sample leaves a file, each with the scenario whose own invariant shows it.
var unhunted = map[string]string{
	"cull-on-probe-failure": "notebook/busy-not-culled",
	"always-write-status":   "workspace/no-needless-writes",
	"generic-reason":        "serviceinstance/delete-during-mitigation",
	"clear-flag-on-timeout": "serviceinstance/mitigation-times-out",
}

var _ = Describe("What only a scenario finds", func() {
	for _, defect := range slices.Sorted(maps.Keys(unhunted)) {
		if slices.Contains(skipped, path.Base(unhunted[defect])) {
			continue
		}
		It("is seen on kind: "+defect, func() {
			args := []string{"scenarios/" + unhunted[defect] + ".yaml", "--set", "DEFECT=" + defect}
			want := start(args...).results()[0].Broken()
			Expect(want).NotTo(BeEmpty())
			Expect(start(slices.Concat(args, onKind, standIns)...).results()[0].Broken()).To(ContainElements(want))
		})
	}
})
