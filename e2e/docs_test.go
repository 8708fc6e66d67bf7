package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("The manual", func() {
	// Parts of scenarios are only loaded, by TestManualExamples.
	It("has whole scenarios that pass, and one that catches the bug as it says", func() {
		dir := GinkgoT().TempDir()
		Expect(os.CopyFS(dir, os.DirFS(filepath.Join(root, "scenarios/notebook")))).To(Succeed())
		pages, _ := filepath.Glob(filepath.Join(root, "docs/*.md"))
		args := []string{"run", "--config", "scenarios/notebook/unsettle.yaml"}
		for _, page := range append(pages, filepath.Join(root, "README.md")) {
			text, err := os.ReadFile(page)
			Expect(err).NotTo(HaveOccurred())
			for i, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
				if strings.Contains(block[1], "kind: Scenario\n") {
					args = append(args, filepath.Join(dir, fmt.Sprintf("%s-%d.yaml", filepath.Base(page), i)))
					Expect(os.WriteFile(args[len(args)-1], []byte(block[1]), 0o600)).To(Succeed())
				}
			}
		}
		unsettle(args...).expectExit(0)
		i := unsettle(append(args, "--set", "DEFECT=null-conditions", "--run", "pod-seen-late", "--deadline", "3s")...)
		Expect(broken(i.result("pod-seen-late"))).To(ContainElement("becomes-ready"))
	})
})
