// Package e2e tests the built commands as a user runs them.
package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/report"
)

// root is the repository, where every command runs.
const root = ".."

func TestE2E(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "unsettle")
}

// outputs keeps each invocation's histories and logs for whoever has a failure to explain.
var outputs = filepath.Join(".unsettle", "e2e")

var _ = SynchronizedBeforeSuite(func() {
	build := exec.Command("go", "build", "-o", "bin/", "./cmd/unsettle", "./controllers", "./e2e/subject", "./e2e/deployed", "./e2e/site", "./e2e/depot")
	build.Dir = root
	out, err := build.CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), string(out))
	Expect(os.RemoveAll(filepath.Join(root, outputs))).To(Succeed())
}, func() {})

// An invocation is one command, running or finished.
type invocation struct {
	*gexec.Session
	// out is its --out, relative to root.
	out string
}

var invocations int

func start(env []string, args ...string) invocation {
	GinkgoHelper()
	return startCommand(env, "bin/unsettle", args...)
}

func startCommand(env []string, program string, args ...string) invocation {
	GinkgoHelper()
	invocations++
	return startIn(filepath.Join(outputs, fmt.Sprintf("%d-%02d", GinkgoParallelProcess(), invocations)), env, program, args...)
}

func startIn(out string, env []string, program string, args ...string) invocation {
	GinkgoHelper()
	end := slices.Index(append(slices.Clip(args), "--"), "--") // of its own arguments
	cmd := exec.Command(program, slices.Concat(args[:end], []string{"--out", out}, args[end:])...)
	cmd.Dir, cmd.Env = root, slices.Concat(os.Environ(), []string{"GITHUB_ACTIONS=", "CI="}, env) // expected failures are no annotations, nor skips failures
	session, err := gexec.Start(cmd, nil, nil)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { session.Terminate().Wait(time.Minute) })
	return invocation{session, out}
}

// unsettle runs a command to its end.
func unsettle(args ...string) invocation {
	GinkgoHelper()
	i := start(nil, args...)
	i.Wait(20 * time.Minute)
	return i
}

// again runs a command to its end, with the same --out.
func (i invocation) again(args ...string) invocation {
	GinkgoHelper()
	next := startIn(i.out, nil, "bin/unsettle", args...)
	next.Wait(20 * time.Minute)
	return next
}

func (i invocation) console() string { return string(i.Out.Contents()) + string(i.Err.Contents()) }

func (i invocation) expectExit(code int) {
	GinkgoHelper()
	Expect(i.ExitCode()).To(Equal(code), i.console())
}

func (i invocation) report() (r report.Report) {
	GinkgoHelper()
	text, err := os.ReadFile(filepath.Join(root, i.out, "report.json"))
	Expect(err).NotTo(HaveOccurred(), i.console())
	Expect(json.Unmarshal(text, &r)).To(Succeed())
	return r
}

// result returns the one result of the named scenario.
func (i invocation) result(name string) (result report.Result) {
	GinkgoHelper()
	Expect(i.report().Results).To(ContainElement(HaveField("Scenario", name), &result), i.console())
	return result
}

// history returns that of the named scenario's run.
func (i invocation) history(name string) (h *history.History) {
	GinkgoHelper()
	text, err := os.ReadFile(filepath.Join(root, i.out, i.result(name).Dir, "history.json"))
	Expect(err).NotTo(HaveOccurred(), i.console())
	Expect(json.Unmarshal(text, &h)).To(Succeed())
	return h
}

func broken(r report.Result) (invariants []string) {
	for _, v := range r.Violations {
		invariants = append(invariants, v.Invariant)
	}
	return invariants
}
