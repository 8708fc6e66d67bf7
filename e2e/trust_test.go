package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/oracle"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
)

// A victim is a command in the middle of a long run.
type victim struct {
	invocation
	temp   string
	family []processRow
}

func startVictim(more ...string) victim {
	GinkgoHelper()
	v := victim{temp: GinkgoT().TempDir()}
	v.invocation = start([]string{"TMPDIR=" + v.temp}, append([]string{"run", harness + "slow.yaml", "--parallel", "1"}, more...)...)
	Eventually(func() (_ []processRow, err error) {
		v.family, err = family(v.Command.Process.Pid)
		return v.family, err
	}, 5*time.Minute, 100*time.Millisecond).Should(Satisfy(func(members []processRow) bool { return v.find("subject") > 0 }))
	return v
}

// find returns the id of a descendant of that name that has no child. The one named unsettle is etcd.
func (v victim) find(name string) (id int) {
	for _, p := range v.family[min(1, len(v.family)):] {
		if p.name == name && !slices.ContainsFunc(v.family, func(child processRow) bool { return child.parent == p.id }) {
			id = p.id
		}
	}
	return id
}

func (v victim) survivors() (alive []processRow, err error) {
	table, err := processTable()
	return slices.DeleteFunc(table, func(p processRow) bool {
		return !slices.ContainsFunc(v.family, func(member processRow) bool { return member.id == p.id })
	}), err
}

var _ = Describe("A command", func() {
	DescribeTable("leaves no process and no file", func(signal syscall.Signal) {
		v := startVictim()
		v.Signal(signal).Wait(time.Minute)
		v.expectExit(4)
		Expect(v.survivors()).To(BeEmpty())
		Expect(os.ReadDir(v.temp)).To(BeEmpty())
	}, Entry("after Ctrl-C", syscall.SIGINT), Entry("after SIGTERM", syscall.SIGTERM))

	DescribeTable("leaves no process, and files only until the next command", func(signal syscall.Signal) {
		v := startVictim()
		v.Signal(signal).Wait(time.Minute)
		Eventually(v.survivors, time.Minute).Should(BeEmpty())
		Expect(os.ReadDir(v.temp)).NotTo(BeEmpty())
		next := start([]string{"TMPDIR=" + v.temp}, "run", harness+"litter.yaml")
		next.Wait(5 * time.Minute)
		next.expectExit(0)
		Expect(os.ReadDir(v.temp)).To(BeEmpty())
	}, Entry("after SIGKILL", syscall.SIGKILL), Entry("after Go's runtime has aborted it, as in a panic", syscall.SIGABRT))

	It("neither disturbs another nor exposes anything", func() {
		v := startVictim()
		other := start([]string{"TMPDIR=" + v.temp}, "run", harness+"litter.yaml")
		other.Wait(5 * time.Minute)
		other.expectExit(0)
		Expect(v.survivors()).To(HaveLen(len(v.family)))

		var secrets []string
		Expect(filepath.WalkDir(v.temp, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && slices.Contains([]string{"tls.key", "kubeconfig", "tokens.csv"}, entry.Name()) {
				secrets = append(secrets, path)
				Expect(entry.Info()).To(HaveField("Mode()", fs.FileMode(0o600)), path)
			}
			return err
		})).To(Succeed())
		Expect(secrets).To(HaveLen(5))
		if runtime.GOOS == "linux" {
			Expect(listenAddresses(v.family)).To(HaveEach(HavePrefix("0100007F:")), "127.0.0.1, as the kernel writes it")
		}
	})

	DescribeTable("gives the verdict error with the cause, and goes on with a new control plane", func(name, cause string) {
		v := startVictim(harness + "litter.yaml")
		Expect(v.find(name)).NotTo(BeZero())
		Expect(syscall.Kill(v.find(name), syscall.SIGKILL)).To(Succeed())
		v.Wait(5 * time.Minute)
		v.expectExit(4)
		Expect(v.result("slow").Reasons).To(ConsistOf(ContainSubstring(cause)))
		Expect(v.result("litter").Verdict).To(Equal(oracle.Pass))
	}, Entry("when the API server dies", "kube-apiserver", "kube-apiserver ended"), Entry("when etcd dies", "unsettle", "etcd ended"))

	It("gives the verdict error when there is no room for its files", func() {
		// To a program, a limit on the size of files is a full disk.
		i := startCommand(nil, "sh", "-c", `trap '' XFSZ; ulimit -f 1024; exec bin/unsettle "$@"`, "sh", "run", harness+"litter.yaml")
		i.Wait(5 * time.Minute)
		i.expectExit(4)
		Expect(i.result("litter").Reasons).To(ConsistOf(ContainSubstring("file too large")))
	})

	It("gives the verdict error when the controller's port is taken", func() {
		i := unsettle("run", harness+"port-taken.yaml")
		i.expectExit(4)
		Expect(i.result("port-taken").Reasons).To(ConsistOf(ContainSubstring("address already in use")))
	})

	It("bounds what a flood can take", func() {
		i := unsettle("run", harness+"flood.yaml")
		Expect(broken(i.result("api-flood"))).To(ConsistOf("settles"))
		Expect(i.result("api-flood").Doubts).To(ContainElement(ContainSubstring("the history grew past")))
		Expect(i.result("log-flood").Verdict).To(Equal(oracle.Pass))
		Expect(os.Stat(filepath.Join(root, i.out, i.result("log-flood").Dir, "subject.log"))).To(HaveField("Size()", BeNumerically("<", 65<<20)))
	})

	It("does not blame the controller for time in which the machine stood still", func() {
		i := start(nil, "run", harness+"frozen.yaml")
		var members []processRow
		Eventually(func() (_ bool, err error) {
			members, err = family(i.Command.Process.Pid)
			return slices.ContainsFunc(members, func(p processRow) bool { return p.name == "subject" }), err
		}, 5*time.Minute, 10*time.Millisecond).Should(BeTrue())
		// Frozen for 3 s in every 3.3, the run loses more than its deadline, wherever that begins.
		for i.ExitCode() == -1 {
			for _, step := range []struct {
				signal syscall.Signal
				lasts  time.Duration
			}{{syscall.SIGSTOP, 3 * time.Second}, {syscall.SIGCONT, 300 * time.Millisecond}} {
				for _, p := range members {
					_ = syscall.Kill(p.id, step.signal) // it may have ended
				}
				time.Sleep(step.lasts)
			}
		}
		Expect(i.result("frozen").Verdict).To(BeElementOf(oracle.Pass, oracle.Inconclusive), i.console())
	})

	It("raises no false alarm on controllers that are awkward but sound", func() {
		i := unsettle("run", "e2e/testdata/awkward", "--parallel", "3")
		i.expectExit(0)
		Expect(i.Out).To(gbytes.Say("5 passed"))
	})
})

// listenAddresses lists where the processes accept TCP connections.
func listenAddresses(processes []processRow) (addresses []string) {
	sockets := map[string]bool{}
	for _, p := range processes {
		descriptors, _ := filepath.Glob("/proc/" + strconv.Itoa(p.id) + "/fd/*")
		for _, descriptor := range descriptors {
			target, _ := os.Readlink(descriptor) // it may have been closed
			sockets[target] = true
		}
	}
	for _, file := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		table, _ := os.ReadFile(file) // there may be no IPv6
		for line := range strings.Lines(string(table)) {
			const address, state, inode, listening = 1, 3, 9, "0A"
			if row := strings.Fields(line); row[state] == listening && sockets["socket:["+row[inode]+"]"] {
				addresses = append(addresses, row[address])
			}
		}
	}
	return addresses
}
