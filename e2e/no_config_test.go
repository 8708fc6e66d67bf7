package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
)

// repositoryOf has the files of some folders, in a module with this one's dependencies.
func repositoryOf(folders ...string) repository {
	r := repository(GinkgoT().TempDir())
	for _, folder := range folders {
		Expect(os.CopyFS(string(r), os.DirFS(folder))).To(Succeed())
	}
	for _, file := range []string{"go.mod", "go.sum"} {
		r.copy(file)
	}
	return r
}

// copy takes a file of this project.
func (r repository) copy(file string) {
	text, err := os.ReadFile(filepath.Join(root, file))
	Expect(err).NotTo(HaveOccurred())
	r.write(filepath.Base(file), string(text))
}

// inside runs a command there, to its end.
func (r repository) inside(args ...string) invocation {
	GinkgoHelper()
	program, _ := filepath.Abs(filepath.Join(root, "bin/unsettle"))
	cmd := exec.Command(program, args...)
	cmd.Dir = string(r)
	session, err := gexec.Start(cmd, nil, nil)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { session.Terminate().Wait(time.Minute) })
	return invocation{Session: session.Wait(20 * time.Minute)}
}

var _ = Describe("A project with no config", func() {
	It("gets one by which its operator has all that a pod would, and the sample that becomes healthy", func() {
		r := repositoryOf("testdata/no-config/lodge")
		i := r.inside("init")
		i.expectExit(0)
		Expect(i.console()).To(And(ContainSubstring("./cmd/lodge: Dockerfile starts it"), Not(ContainSubstring("To do"))))
		Expect(os.ReadFile(r.path("unsettle.yaml"))).To(MatchYAML(`
apiVersion: unsettle.dev/v1
kind: Config
controllers:
  - name: manager
    build: ./cmd/lodge
    buildFlags: [-ldflags=-X main.edition=full]
    args: [serve]
    env: {A_NAMESPACE_TO_WATCH: "${NAMESPACE}"}
    files: {/usr/share/lodge: pages}
manifests: [install/all.yaml]
standIns: [theirs.example.com/v1/Door]
cluster: {labels: {floor: upper}}
samples: [examples/taken.yaml]`))
		r.inside("run", "scenarios").expectExit(0)
	})

	It("is not harmed by a program that is only a guess", func() {
		r := repositoryOf("testdata/no-config/tools")
		r.copy(depot + "crd.yaml")
		r.copy(depot + "sample.yaml")
		i := r.inside("hunt")
		i.expectExit(3)
		Expect(i.console()).To(And(ContainSubstring("cmd/release-manager links no client of Kubernetes"), ContainSubstring("Trying ./cmd/scribbler")))
		for _, file := range []string{"released", "scribbled", "unsettle.yaml"} {
			Expect(r.path(file)).NotTo(BeAnExistingFile())
		}
	})
})
