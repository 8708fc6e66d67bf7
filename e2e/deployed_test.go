package e2e

import (
	"bufio"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"

	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
)

const deployed = "e2e/testdata/deployed/"

var _ = Describe("Somebody else's controller", func() {
	Context("in private namespaces", func() {
		BeforeEach(func() {
			if err := process.Isolation(); err != nil {
				Skip("this system allows none: " + err.Error())
			}
		})

		It("runs as its manifests say, on two workers with the same fixed port", func() {
			i := unsettle("run", deployed+"anywhere.yaml", deployed+"isolated.yaml", "--parallel", "2")
			i.expectExit(0)
			Expect(i.console()).To(And(ContainSubstring("2 control planes"), ContainSubstring("Certificate")))
		})

		It("may issue its own certificates, and register webhooks as it runs", func() {
			i := unsettle("run", "e2e/testdata/own-ca", "--parallel", "1")
			i.expectExit(0)

			// A write that did not wait for the restart could be checked against the CA that is going.
			var codes []int
			for r := range i.history("kept-in-files").Requests(history.User) {
				if r.Resource == "podtemplates" {
					codes = append(codes, r.Answer.Code)
				}
			}
			Expect(codes).To(Equal([]int{http.StatusInternalServerError, http.StatusCreated}))
		})

		It("may have a process that only serves webhooks", func() {
			unsettle("run", "e2e/testdata/webhooks-apart", "--parallel", "1").expectExit(0)
		})

		It("may exit when it loses its lease", func() {
			unsettle("run", deployed+"lease.yaml").expectExit(0)
		})

		It("may not write after it has lost its lease", func() {
			i := unsettle("run", deployed+"lease.yaml", "--set", "CLINGS=true")
			Expect(broken(i.result("lease-lost"))).To(ConsistOf("single-leader"), i.console())
		})
	})

	It("runs one at a time where there are no private namespaces, and says so", func() {
		i := start([]string{"UNSETTLE_NO_NAMESPACES=1"}, "run", deployed+"anywhere.yaml", deployed+"lease.yaml", "--parallel", "2")
		i.Wait(10 * time.Minute)
		i.expectExit(0)
		Expect(i.console()).To(And(ContainSubstring("one at a time"), ContainSubstring("1 control plane")))
		Expect(i.result("lease-lost").Verdict).To(Equal(oracle.Skipped))
		Expect(i.console()).To(ContainSubstring("1 skipped for lack of user namespaces"))
	})

	It("has only the rights that its manifests give it", func() {
		i := unsettle("run", deployed+"forbidden.yaml")
		Expect(broken(i.result("forbidden"))).To(ConsistOf("no-forbidden"), i.console())
		Expect(i.console()).To(ContainSubstring(`"system:serviceaccount:deployed-system:manager" cannot create resource "secrets"`))
	})

	It("is not judged on objects that it cannot see, and takes its roles to where it is pointed", func() {
		i := unsettle("run", deployed+"confined.yaml")
		i.expectExit(3)
		Expect(i.result("confined-to-its-own-namespace").Reasons).To(ContainElement(ContainSubstring("only in the namespace deployed-system")))
		Expect(i.result("pointed-at-the-runs-namespace").Verdict).To(Equal(oracle.Pass))
	})

	It("need not be written in Go", func() {
		unsettle("run", "e2e/testdata/python").expectExit(0)
	})

	It("is built with the race detector on request", func() {
		i := unsettle("run", "e2e/testdata/racy")
		Expect(broken(i.result("race"))).To(ConsistOf("no-race"), i.console())
		Expect(i.console()).To(MatchRegexp(`a \w+ at main.go:\d+ and a \w+ at main.go:\d+`))
	})

	It("can be started by the user, later than any deadline", func() {
		dir := GinkgoT().TempDir()
		for name, text := range map[string]string{
			"unsettle.yaml": "kind: Config\ncontrollers: [{name: mine, external: true}]\ndeadline: 1ms",
			"create.yaml":   "kind: Scenario\nsteps:\n- apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {do: finish}}\n- assert: get('ConfigMap', 'a').data.done == 'true'",
			"restart.yaml":  "kind: Scenario\nsteps: [{controller: restart}]",
		} {
			Expect(os.WriteFile(filepath.Join(dir, name), []byte("apiVersion: unsettle.dev/v1\n"+text), 0o600)).To(Succeed())
		}
		i := start(nil, "run", dir)
		Eventually(i.Err, 5*time.Minute).Should(gbytes.Say(`KUBECONFIG=.*\n`))
		subject := exec.Command(filepath.Join(root, "bin/subject"))
		for lines := bufio.NewScanner(strings.NewReader(i.console())); lines.Scan(); {
			if line := strings.TrimSpace(lines.Text()); strings.HasPrefix(line, "KUBECONFIG=") {
				subject.Env = []string{line}
			}
		}
		session, err := gexec.Start(subject, nil, nil)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(func() { session.Kill().Wait(time.Minute) })
		i.Wait(5 * time.Minute)
		i.expectExit(0)
		Expect(i.result("create").Verdict).To(Equal(oracle.Pass))
		Expect(i.result("restart").Verdict).To(Equal(oracle.Skipped))
	})
})
