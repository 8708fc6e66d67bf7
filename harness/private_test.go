package harness_test

import (
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/harness"
)

func TestAValueOfSetIsInNoResult(t *testing.T) {
	options := inProcess
	options.Set = map[string]string{"LOGIN": "fern-Otter-9023"}
	suite, err := harness.Build(options, harness.Scenario{Name: "as-${LOGIN}", YAML: "deadline: 1s\n", Steps: []harness.Step{
		harness.YAML(`apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {login: "${LOGIN}"}}`),
		harness.Assert("get('ConfigMap', 'c').data.login == 'other'"),
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer suite.Close()
	c := suite.Cases()[0]
	if got := c.Name + "\n" + c.Run(t.Context()).String(); strings.Contains(got, "Otter") || !strings.Contains(got, `is "REDACTED-1"`) {
		t.Errorf("got %s", got)
	}
}
