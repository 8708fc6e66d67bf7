package e2e

import (
	"encoding/base64"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/oracle"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
)

const reported = "e2e/testdata/report/"

// allOutput is every file under an invocation's --out, and then its console.
func allOutput(i invocation) (text string) {
	GinkgoHelper()
	Expect(filepath.WalkDir(filepath.Join(root, i.out), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		text += path + "\n" + string(content)
		return err
	})).To(Succeed())
	return text + i.console()
}

var _ = Describe("A report", func() {
	DescribeTable("states the cause of a model bug in a screenful",
		func(file, defect string, cause ...string) {
			i := unsettle("run", "scenarios/"+file, "--set", "DEFECT="+defect, "--deadline", "5s")
			i.expectExit(1)
			story := i.report().Results[0].Story
			Expect(i.console()).To(ContainSubstring(story))
			Expect(strings.Count(story, "\n")).To(BeNumerically("<=", 25))
			for _, pattern := range cause {
				Expect(story).To(MatchRegexp(pattern))
			}
		},
		Entry("null conditions", "notebook/status-writes-dropped.yaml", "null-conditions",
			`refused 422.*it sent \{"conditions":null`, `log +Reconciler error: .*Required value`, `in production: API server overload`),
		Entry("an ignored init container", "workspace/init-crash.yaml", "ignore-init-containers",
			`is "Pending", want "Error"`, `last wrote to Workspace/test .* though its watch then delivered: Pod/ws-test-0 init container setup`),
		Entry("the wrong plan", "serviceinstance/plan-change-race.yaml", "plan-from-spec",
			`(?s)provision db-1 \(plan_id=small.*"large"\}\}.*deprovision db-1 \(plan_id=large[^\n]*<- breaks p7`),
	)

	It("says what the controller had not been shown", func() {
		i := unsettle("run", reported+"stale.yaml")
		i.expectExit(1)
		Expect(i.console()).To(MatchRegexp(`patch configmaps order.*\n +had not yet been shown: ConfigMap/order data.do "heartbeat" -> "rest"`))
	})

	It("judges by a Secret's true values, and shows none", func() {
		i := unsettle("run", reported+"secrets.yaml", "-v")
		i.expectExit(1)
		Expect(broken(i.result("secrets"))).To(Equal([]string{"never-rotated"}))
		text := allOutput(i)
		Expect(text).To(And(ContainSubstring("my password is REDACTED-"), ContainSubstring("token: REDACTED")))
		for _, value := range []string{"first-password", "second-password", "applied-password"} {
			Expect(text).NotTo(Or(ContainSubstring(value), ContainSubstring(base64.StdEncoding.EncodeToString([]byte(value)))))
		}
	})

	It("keeps secrets out of a finding, which still runs", func() {
		i := unsettle("explore", reported+"secrets.yaml", "--parallel", "1")
		i.expectExit(1)
		Expect(allOutput(i)).NotTo(MatchRegexp(`(first|second|applied)-password`))
		replay := unsettle("run", filepath.Join(i.out, i.report().Explorations[0].Findings[0].File))
		Expect(broken(replay.report().Results[0])).To(Equal([]string{"never-rotated"}), replay.console())
	})

	It("lets a known failure pass the build, and tells when it is fixed", func() {
		i := unsettle("run", reported+"suite.yaml", "-l", "known,!worse")
		i.expectExit(0)
		Expect(i.console()).To(And(ContainSubstring("KNOWN report/known"), ContainSubstring("FIXED report/fixed")))
	})

	It("stops at the first failure, which a known one is not, and tells GitHub", func() {
		summary := filepath.Join(GinkgoT().TempDir(), "summary")
		i := start([]string{"GITHUB_ACTIONS=true", "GITHUB_WORKSPACE=", "GITHUB_STEP_SUMMARY=" + summary}, "run", reported+"suite.yaml", "--fail-fast", "--parallel", "1")
		i.Wait(5 * time.Minute)
		i.expectExit(1)
		Expect(i.console()).To(And(
			ContainSubstring("0 passed, 1 failed, 1 known failure, 1 not run"), MatchRegexp(`(?m)^::error file=e2e/testdata/report/suite.yaml,line=\d+,title=FAIL report/worse::`)))
		Expect(os.ReadFile(summary)).To(ContainSubstring("### FAIL report/worse"))
	})

	It("has the results so far after the process is killed", func() {
		i := start(nil, "run", reported+"suite.yaml", "--run", "fixed", "--repeat", "100", "--parallel", "1")
		Eventually(i.Out, 5*time.Minute).Should(gbytes.Say(`(?s)PASS.*PASS.*PASS`))
		i.Kill().Wait(time.Minute)
		again := unsettle("report", i.out)
		again.expectExit(4)
		Expect(again.report().Results).To(ContainElement(HaveField("Verdict", oracle.Pass)))
	})
})
