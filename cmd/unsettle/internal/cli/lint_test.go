package cli

import (
	"os"
	"testing"
)

func TestLint(t *testing.T) {
	enter(t)
	for name, text := range map[string]string{
		"typo.yaml":       "kind: Config\ncontrollers: [{name: main, comand: [sh]}]",
		"open.yaml":       "kind: Config\nvars: {PROGRAM: }\ncontrollers: [{name: main, command: ['${PROGRAM}']}]",
		"closes.yaml":     "kind: Scenario\nconfig: open.yaml\nvars: {PROGRAM: sh}\nsteps: [{settle: {}}]",
		"bad.yaml":        "kind: Scenario\nsteps: [{setle: {}}]",
		"invariants.yaml": "kind: Invariants",
	} {
		if err := os.WriteFile(name, []byte("apiVersion: unsettle.dev/v1\n"+text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	wantExit(t, "lint s.yaml --set A=c", exitPass, "Scenarios: 1. Configs: 1.")
	wantExit(t, "lint unsettle.yaml", exitPass, "Scenarios: 0. Configs: 1.")
	wantExit(t, "lint open.yaml closes.yaml", exitPass, "Scenarios: 1. Configs: 1.")
	wantExit(t, "lint open.yaml s.yaml --set PROGRAM=sh", exitPass, "Scenarios: 1. Configs: 2.")
	for line, want := range map[string]string{
		"lint":                                  "name a scenario file",
		"lint .":                                `bad.yaml:3: unknown key "setle"`,
		"lint s.yaml typo.yaml":                 `typo.yaml:3: unknown key "comand"`,
		"lint s.yaml --config typo.yaml":        `typo.yaml:3: unknown key "comand"`,
		"lint typo.yaml --config unsettle.yaml": "--config replaces this config",
		"lint open.yaml":                        "PROGRAM has no default",
		"lint s.yaml --set C=c":                 "nothing uses ${C}",
		"lint invariants.yaml":                  "the scenarios that include them",
	} {
		wantExit(t, line, exitUsage, want)
	}
}

func TestInitSaysWhatComesNext(t *testing.T) {
	enter(t)
	wantExit(t, "init", exitPass, "Wrote scenarios/first.yaml\nKept unsettle.yaml")
	wantExit(t, "init", exitPass, "unsettle run scenarios\n  unsettle hunt")
	wantExit(t, "init nowhere", exitUsage, "nowhere is not a folder")
}

func TestCompletion(t *testing.T) {
	for line, want := range map[string]string{
		"run s":           "yaml\nyml\n",
		"lint --config u": "yaml\nyml\n",
		"run --cluster k": "kind\n",
		"run --out o":     "ShellCompDirectiveFilterDirs",
		"report o":        "ShellCompDirectiveFilterDirs",
		"run --set A":     "ShellCompDirectiveNoFileComp",
	} {
		wantExit(t, "__complete "+line, exitPass, want)
	}
}
