package load

import (
	"strings"
	"testing"
)

func TestScenariosShareAnInstallOnlyIfItsVariablesAgree(t *testing.T) {
	sources := tree{
		"unsettle.yaml": configHead + oneController + "vars: {NAME: one, FILE: a, UNRELATED: x}\nmanifests: ['${FILE}.yaml']\n",
		"a.yaml":        configMap("${NAME}"),
		"b.yaml":        configMap("b-${NAME}"),
		"s/1.yaml":      scenarioHead + oneStep,
		"s/2.yaml":      scenarioHead + oneStep + "vars: {UNRELATED: y}",
		"s/3.yaml":      scenarioHead + oneStep + "vars: {NAME: two}",
		"s/4.yaml":      scenarioHead + oneStep + "vars: {NAME: two, FILE: b}",
	}.load(t, Options{}, "s")
	var installed []string
	for _, source := range sources {
		installed = append(installed, source.Sample.Config.Install.Objects[0].GetName())
		equal(t, source.ID()+" uses NAME", source.Uses("NAME"), true)
	}
	equal(t, "what is installed", strings.Join(installed, " "), "one one two b-two")
	equal(t, "the second install", sources[1].Sample.Config.Install, sources[0].Sample.Config.Install)
}

func TestTheConfigSaysWhereWebhooksAreServed(t *testing.T) {
	install := tree{
		"unsettle.yaml": configHead + "controllers: [{name: main, command: [sh], webhookPort: 8443}]\nmanifests: [hook.yaml]\n",
		"hook.yaml": `{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: hook},
  webhooks: [{name: hook, clientConfig: {service: {namespace: system, name: hook}}}]}`,
		"s.yaml": scenarioHead + oneStep,
	}.load(t, Options{}, "s.yaml")[0].Sample.Config.Install
	equal(t, "the port", install.Routes[0].Port, 8443)
}

func TestAnUnknownDeploymentIsReportedOnce(t *testing.T) {
	tree{
		"unsettle.yaml": configHead + "controllers: [{name: main, command: [sh], deployment: web}]\n",
		"s/1.yaml":      scenarioHead + oneStep,
		"s/2.yaml":      scenarioHead + oneStep,
	}.enter(t)
	_, err := Load([]string{"s"}, Options{})
	wantMistakes(t, err, `unsettle.yaml:3: controller main: the manifests have no Deployment "web"`)
}
