package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/unsettle-k8s/unsettle/internal/advice"
	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
)

const fakes = "e2e/testdata/fakes/"

var _ = Describe("What a controller talks to", func() {
	It("is reached by a proxy where there are no private namespaces", func() {
		i := start([]string{"UNSETTLE_NO_NAMESPACES=1"}, "run", fakes+"anywhere.yaml")
		i.Wait(5 * time.Minute)
		i.expectExit(0)
	})

	It("is led to the proxy even if there is no fake", func() {
		i := start([]string{"UNSETTLE_NO_NAMESPACES=1", "NO_PROXY=*", "no_proxy=*"}, "run", fakes+"unanswered.yaml")
		i.Wait(5 * time.Minute)
		i.expectExit(0)
		Expect(i.result("unanswered").Notes).To(ConsistOf(ContainSubstring(`hosts: ["api.cloud.invalid"]`)))
	})

	It("can be a process for each pod, while time is skipped", func() {
		if !process.Tunnels() {
			Skip("this system allows no private network with a tunnel")
		}
		i := unsettle("run", fakes+"per-pod.yaml")
		i.expectExit(0)
		Expect(i.result("per-pod").Verdict).To(Equal(oracle.Pass), i.console())
	})

	It("is answered by fakes, or else by the lines that a note prints", func() {
		if !process.Tunnels() {
			Skip("this system allows no private network with a tunnel")
		}
		i := unsettle("run", fakes+"anywhere.yaml", fakes+"unanswered.yaml", "--parallel", "1")
		i.expectExit(0)
		Expect(i.result("calls-by-name").Notes).To(BeEmpty())
		Expect(i.result("unanswered").Notes).To(HaveLen(1))
		_, lines, _ := strings.Cut(i.result("unanswered").Notes[0], advice.ConfigFollows)
		Expect(i.console()).To(ContainSubstring(`command: "test [ -d \"/data/*\" ]"`))

		from, err := filepath.Abs(filepath.Join(root, fakes))
		Expect(err).NotTo(HaveOccurred())
		text, err := os.ReadFile(filepath.Join(from, "unanswered.yaml"))
		Expect(err).NotTo(HaveOccurred())
		mended := filepath.Join(GinkgoT().TempDir(), "mended.yaml")
		Expect(os.WriteFile(mended, []byte(strings.ReplaceAll(string(text), "web.yaml", from+"/web.yaml")+
			"  - assert: get('ConfigMap', 'order').data.all(key, !get('ConfigMap', 'order').data[key].startsWith('failed'))\n"+
			"config: "+from+"/unsettle.yaml\nfakes:\n"+lines), 0o600)).To(Succeed())
		again := unsettle("run", mended)
		again.expectExit(0)
		Expect(again.result("unanswered").Notes).To(BeEmpty())
	})
})
