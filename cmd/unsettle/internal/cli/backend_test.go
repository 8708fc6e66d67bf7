package cli

import (
	"os"
	"testing"
)

func TestBackEndMistakes(t *testing.T) {
	enter(t)
	const kubeconfig = `{current-context: here, contexts: [{name: here, context: {cluster: gone}}]}`
	if err := os.WriteFile("kubeconfig", []byte(kubeconfig), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KUBECONFIG", "kubeconfig")
	t.Setenv("KUBERNETES_MASTER", "")
	for line, want := range map[string]string{
		"--cluster existing":                                  "never takes the current context",
		"--cluster existing --context there":                  "--context there: the kubeconfig has no such context",
		"--cluster existing --context here --kubeconfig lost": "no such file",
		"--cluster existing --context here --keep":            "--keep goes only with --cluster kind",
		"--cluster kind --allow-object login":                 "want KIND/NAMESPACE/NAME",
		"--cluster kind --allow-namespace a,b":                "want the name of one namespace",
		"--allow-namespace default":                           "go only with --cluster existing or kind",
		"--context here":                                      "--context goes only with --cluster existing",
		"--kind-image node":                                   "--kind-image goes only with --cluster kind",
		"--cluster kind --parallel 2":                         "is one cluster",
		"--cluster kind --kind-provider lxc":                  "want one of docker, podman, nerdctl",
		"--cluster kind --kind-config lost":                   "--kind-config lost: ",
		"--cluster kind --kind-config unsettle.yaml":          "field controllers not found",
		"--pause-on-failure --parallel 2":                     "one run at a time",
	} {
		wantExit(t, "run s.yaml "+line, exitUsage, want)
	}
	t.Setenv("USE_EXISTING_CLUSTER", "true")
	wantExit(t, "run s.yaml", exitUsage, "USE_EXISTING_CLUSTER is true, but unsettle never takes the current context")
}

func TestKindWithNoEngineSaysWhatToInstall(t *testing.T) {
	enter(t)
	config := "apiVersion: unsettle.dev/v1\nkind: Config\ncontrollers: [{name: main, command: [/bin/sh]}]"
	if err := os.WriteFile("unsettle.yaml", []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", t.TempDir())
	wantExit(t, "run s.yaml --cluster kind", exitError, "install and start Docker or podman")
}
