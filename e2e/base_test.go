package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
)

// A repository is a project with the depot operator, which unsettle builds.
type repository string

func newRepository() repository {
	r := repositoryOf("depot")
	r.copy(depot + "crd.yaml")
	r.copy(depot + "sample.yaml")
	r.write("unsettle.yaml", "{apiVersion: unsettle.dev/v1, kind: Config, controllers: [{name: depot, build: ., isolate: false}], manifests: [crd.yaml]}")
	r.git("init")
	r.commit()
	return r
}

func (r repository) path(name string) string { return filepath.Join(string(r), name) }

func (r repository) write(name, text string) {
	Expect(os.WriteFile(r.path(name), []byte(text), 0o600)).To(Succeed())
}

func (r repository) edit(name, from, to string) {
	text, err := os.ReadFile(r.path(name))
	Expect(string(text), err).To(ContainSubstring(from))
	r.write(name, strings.Replace(string(text), from, to, 1))
}

func (r repository) git(args ...string) string {
	out, err := exec.Command("git", append([]string{"-C", string(r), "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...).CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), string(out))
	return string(out)
}

func (r repository) commit() {
	r.git("add", ".")
	r.git("commit", "-m", "a change")
}

func (r repository) hunt(base string) invocation {
	GinkgoHelper()
	return unsettle("hunt", r.path("sample.yaml"), "--base", base, "--fail-fast", "--budget", "10m", "--parallel", "2")
}

var _ = Describe("A hunt against a base", func() {
	It("finds that an upgrade drops a stored field, and says what else changes", func() {
		r := newRepository()
		r.edit("children.go", "Port: 80,", "Port: 443,")
		r.edit("crd.yaml", "logLevel:", "verbosity:")
		r.edit("sample.yaml", "logLevel: info, ", "")
		before := r.git("status", "--short") + r.git("worktree", "list")

		i := r.hunt("HEAD")
		i.expectExit(1)
		h := i.report().Hunt
		Expect(h.Findings).To(ConsistOf(And(HaveField("Cause", "survives-upgrade: Depot spec.logLevel"), HaveField("Harm", coverage.DataLoss))), i.console())
		Expect(i.console()).To(MatchRegexp(`every Service changes spec.ports\S+port from 80 to 443(?s:.*)Changed lines: 1 of 1 were reached`))
		Expect(r.git("status", "--short") + r.git("worktree", "list")).To(Equal(before))

		found := filepath.Join(i.out, h.Findings[0].File)
		unsettle("run", found).expectExit(1)
		r.git("checkout", "crd.yaml")
		unsettle("run", found).expectExit(0)
	})

	It("names what is wrong with the base, and does not pass", func() {
		r := newRepository()
		absent := r.hunt("v9")
		absent.expectExit(2)
		Expect(absent.console()).To(ContainSubstring(`no commit, branch or tag "v9"`))

		r.write("broken.go", "package main\n\nvar n int = \"one\"\n")
		r.commit()
		r.git("rm", "broken.go")
		broken := r.hunt("HEAD")
		broken.expectExit(4)
		Expect(broken.console()).To(MatchRegexp(`the base does not build(?s:.*)broken.go:3`))
	})
})
