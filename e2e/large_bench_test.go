package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
)

const (
	largeSamples = 200
	// largeCRD is its size as JSON, which is about all that etcd takes.
	largeCRD = 1_500_000
)

// BenchmarkLarge hunts a sound controller at ten times the usual size. Any finding is a wrong verdict.
func BenchmarkLarge(b *testing.B) {
	project := b.TempDir()
	program, err := filepath.Abs(filepath.Join(root, "bin/site"))
	must(b, err)
	write := func(name, text string) string {
		must(b, os.WriteFile(filepath.Join(project, name), []byte(text), 0o600))
		return filepath.Join(project, name)
	}
	write("crd.json", widenedCRD(b))
	write("unsettle.yaml", fmt.Sprintf("apiVersion: unsettle.dev/v1\nkind: Config\ncontrollers: [{name: site, command: [%q], isolate: false}]\nmanifests: [crd.json]\n", program))
	hunt := []string{"hunt", "--budget", budget}
	for i := range largeSamples {
		hunt = append(hunt, write(fmt.Sprintf("site-%d.yaml", i), numberedSite(i)))
	}

	m := measured(b, present, b.TempDir(), hunt...)
	b.Log(m.Hunt)
	expectAll(b, oracle.Pass, m.Report)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(m.Seconds, "s")
	b.ReportMetric(float64(m.Runs), "runs")
	b.ReportMetric(float64(m.judged().Len()), "stories")
	b.ReportMetric(float64(lists.Count(m.Hunt.Samples, func(s coverage.Sample) bool { return s.Why == "" })), "samples")
	b.ReportMetric(slices.Max(m.memory[:len(m.memory)/6+1]), "first-sixth-peak-MiB")
	b.ReportMetric(slices.Max(m.memory), "peak-MiB")
}

func numberedSite(i int) string {
	return fmt.Sprintf(`apiVersion: example.com/v1
kind: Site
metadata: {name: shop-%d}
spec: {image: "busybox:1.37", replicas: %d, greeting: Welcome %[1]d, section%[1]d: {option0: "on"}}
`, i, 1+i%3)
}

// widenedCRD gives the Site sections of options that its controller does not read.
func widenedCRD(b *testing.B) string {
	text, err := os.ReadFile(filepath.Join(root, site, "crd.yaml"))
	must(b, err)
	var crd apiextensionsv1.CustomResourceDefinition
	must(b, yaml.Unmarshal(text, &crd))

	section := apiextensionsv1.JSONSchemaProps{Type: "object", Properties: map[string]apiextensionsv1.JSONSchemaProps{}}
	for i := range 24 {
		kind := []string{"string", "integer", "boolean"}[i%3]
		section.Properties[fmt.Sprint("option", i)] = apiextensionsv1.JSONSchemaProps{Type: kind, Description: strings.Repeat("It sets an option. ", 11)}
	}
	spec := crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"]
	for i := 0; len(text) < largeCRD; i++ {
		spec.Properties[fmt.Sprint("section", i)] = section
		text, err = json.Marshal(crd)
		must(b, err)
	}
	return string(text)
}
