package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
)

const (
	secretiveConfig = `apiVersion: unsettle.dev/v1
kind: Config
controllers:
  - name: site
    command: [%[1]s/bin/site]
    isolate: false
    env: {HABITS: "${HABITS}", CLOUD_LOGIN: "${LOGIN}"}
manifests: [%[1]s/e2e/testdata/site/crd.yaml]
`
	secretiveSample = `{apiVersion: example.com/v1, kind: Site, metadata: {name: shop}, spec: {image: busybox, env: {adminPassword: plum-Tiger-4471}}}`
)

var _ = Describe("A project's output folder", Ordered, func() {
	const hunt = "unsettle hunt sample.yaml --fail-fast --parallel 2 --set HABITS=restart-changes-nothing --set LOGIN=fern-Otter-9023"
	var repository, project, console, replay, found string

	// begin starts a line as a user would type it in the project.
	begin := func(line string) *gexec.Session {
		GinkgoHelper()
		cmd := exec.Command("sh", "-c", "exec "+line)
		cmd.Dir = project
		cmd.Env = append(os.Environ(), "GITHUB_ACTIONS=", "PATH="+filepath.Join(repository, "bin")+":"+os.Getenv("PATH"))
		session, err := gexec.Start(cmd, nil, nil)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(func() { session.Terminate().Wait(time.Minute) })
		return session
	}
	typed := func(line string, exit int) string {
		GinkgoHelper()
		i := invocation{Session: begin(line).Wait(15 * time.Minute)}
		i.expectExit(exit)
		return i.console()
	}
	read := func(name string) string {
		GinkgoHelper()
		text, err := os.ReadFile(filepath.Join(project, name))
		Expect(err).NotTo(HaveOccurred())
		return string(text)
	}
	write := func(name, text string) {
		GinkgoHelper()
		Expect(os.WriteFile(filepath.Join(project, name), []byte(text), 0o600)).To(Succeed())
	}

	BeforeAll(func() {
		var err error
		repository, err = filepath.Abs(root)
		Expect(err).NotTo(HaveOccurred())
		project = GinkgoT().TempDir()
		write("unsettle.yaml", fmt.Sprintf(secretiveConfig, repository))
		write("sample.yaml", secretiveSample)
		console = typed(hunt, 1)
		match := regexp.MustCompile(`Replay: (unsettle run (\S+).*)`).FindStringSubmatch(console)
		Expect(match).NotTo(BeNil(), console)
		replay, found = match[1], match[2]
	})

	It("has neither a given value nor a sample's password, but has the program's own words", func() {
		const secrets = "fern-otter|plum-tiger"
		Expect(console + typed("find .unsettle", 0)).NotTo(MatchRegexp("(?i)" + secrets))
		typed("grep -rilE '"+secrets+"' .unsettle", 1)
		Expect(replay).To(ContainSubstring("HABITS=restart-changes-nothing"))
	})

	It("keeps the hunt's report when the printed replay fails again", func() {
		page := read(".unsettle/report.html")
		Expect(typed(replay, 1)).To(ContainSubstring("restart-changes-nothing:"))
		Expect(read(".unsettle/report.html")).To(Equal(page), "the hunt's page was replaced")
	})

	It("keeps the hunt's report, and the results of two commands that run at once", func() {
		hunted := typed("unsettle report .unsettle -v", 1)
		write("calm.yaml", "{apiVersion: unsettle.dev/v1, kind: Scenario, steps: [settle: {}]}")
		first := begin("unsettle run calm.yaml --until-failure --parallel 1")
		Eventually(first.Out, 5*time.Minute).Should(gbytes.Say("PASS"))
		Expect(typed("unsettle run calm.yaml", 0)).To(ContainSubstring(".unsettle/alongside-1"))
		first.Interrupt().Wait(time.Minute)
		Expect(typed("unsettle report .unsettle", 4)).To(ContainSubstring("Interrupted"))
		Expect(typed("unsettle report .unsettle/alongside-1", 0)).To(ContainSubstring("1 passed"))
		Expect(typed("unsettle report .unsettle/last-search -v", 1)).To(Equal(hunted), "the hunt's runs have changed")
	})

	It("keeps the user's edits to a found file when the bug is found again", func() {
		edited := read(found) + "# mine\n"
		write(found, edited)
		Expect(typed(hunt, 1)).NotTo(ContainSubstring("unsettle run " + found))
		Expect(read(found)).To(Equal(edited))
	})
})

var _ = Describe("In CI, a skip", func() {
	inCI := func(args ...string) invocation {
		GinkgoHelper()
		i := start([]string{"CI=true", "UNSETTLE_NO_NAMESPACES=1"}, append([]string{"run"}, args...)...)
		i.Wait(5 * time.Minute)
		return i
	}

	It("for lack of user namespaces is inconclusive, unless it is allowed", func() {
		suite := []string{deployed + "lease.yaml", harness + "litter.yaml"}
		i := inCI(suite...)
		i.expectExit(3)
		Expect(i.console()).To(And(ContainSubstring("this machine allows none"), ContainSubstring("--allow-skips")))
		unsettle("report", i.out).expectExit(3)
		inCI(append(suite, "--allow-skips")...).expectExit(0)
	})

	It("for lack of a movable clock is inconclusive, unless the real clock was asked for", func() {
		Expect(inCI("e2e/testdata/clock/wrapped.yaml").console()).To(ContainSubstring("1 inconclusive"))
		Expect(inCI("e2e/testdata/clock/wrapped.yaml", "--clock", "real").console()).To(ContainSubstring("1 skipped in"))
	})
})
