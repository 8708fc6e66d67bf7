package e2e

import (
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/unsettle-k8s/unsettle/controllers/database"
	"github.com/unsettle-k8s/unsettle/controllers/notebook"
	"github.com/unsettle-k8s/unsettle/controllers/serviceinstance"
	"github.com/unsettle-k8s/unsettle/controllers/workspace"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
)

// catches has, for each defect, a scenario that must fail and the invariants that must say so.
var catches = []struct {
	defect, scenario string
	invariants       []string
}{
	{"null-conditions", "notebook/status-writes-dropped", []string{"connect-ready", "conditions-valid", "no-stuck-write"}},
	{"null-conditions", "notebook/pod-watch-held", []string{"connect-ready", "conditions-valid"}},
	{"null-conditions", "notebook/controller-down", []string{"connect-ready", "conditions-valid"}},
	{"spec-writeback", "notebook/from-the-ui", []string{"settles", "pod-not-restarted"}},
	{"recreate-while-terminating", "notebook/foreground-delete", []string{"no-children-while-terminating"}},
	{"cull-on-probe-failure", "notebook/busy-not-culled", []string{"culled-only-when-idle"}},
	{"ignore-init-containers", "workspace/init-crash", []string{"failing-pod-is-error"}},
	{"ignore-sidecars", "workspace/sidecar-crash", []string{"failing-pod-is-error"}},
	{"sticky-pending-restart", "workspace/redirect", []string{"restart-pending-only-with-redirect"}},
	{"always-write-status", "workspace/no-needless-writes", []string{"no-needless-status-write"}},
	{"no-mitigation", "serviceinstance/failed-then-deleted", []string{"p10-nothing-leaks"}},
	{"clear-flag-on-timeout", "serviceinstance/mitigation-times-out", []string{"p1-flag-outlives-orphan"}},
	{"plan-from-spec", "serviceinstance/plan-change-race", []string{"p7-delete-carries-failed-plan"}},
	{"generic-reason", "serviceinstance/delete-during-mitigation", []string{"p4-cause-is-kept"}},
	{"keeps-old-primary", "database/failover", []string{"one-primary"}},
}

var _ = Describe("The catalogue", func() {
	DescribeTable("passes on the sound controller", func(folder string) {
		i := unsettle("run", "scenarios/"+folder)
		i.expectExit(0)
		Expect(i.report().Results).To(HaveEach(HaveField("Verdict", oracle.Pass)))
	},
		Entry(nil, "notebook"), Entry(nil, "workspace"), Entry(nil, "serviceinstance"), Entry(nil, "database"),
	)

	for _, c := range catches {
		var alone []any
		if slices.Contains(c.invariants, "settles") {
			// A busy loop is judged only if it gets a fifth of the time that it wants. Beside two searches on two cores it does not.
			alone = append(alone, Serial)
		}
		It("catches "+c.defect+" with "+c.scenario, alone, func() {
			i := unsettle("run", "scenarios/"+c.scenario+".yaml", "--set", "DEFECT="+c.defect, "--deadline", "5s")
			i.expectExit(1)
			Expect(broken(i.report().Results[0])).To(ContainElements(c.invariants), i.console())
			Expect(strings.Count(string(i.Out.Contents()), "\n")).To(BeNumerically("<=", 26), "a failure and the summary fit a screen")
		})
	}

	It("has a scenario for every defect", func() {
		var caught []string
		for _, c := range catches {
			caught = append(caught, c.defect)
		}
		Expect(caught).To(ContainElements(slices.Concat(notebook.Defects, workspace.Defects, serviceinstance.Defects, database.Defects)))
	})

	It("needs a fault to show null-conditions", func() {
		unsettle("run", "scenarios/notebook/create.yaml", "--set", "DEFECT=null-conditions", "--repeat", "3").expectExit(0)
	})
})
