package campaign

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/unsettle-k8s/unsettle/internal/report"
	"github.com/unsettle-k8s/unsettle/internal/search"
)

// SaveFinding writes the scenario and the issue of a finding or a note, unless the file is the user's own.
// It returns the run, yet to be saved, even if it fails. replay is as a Campaign's.
func SaveFinding(output *report.Output, f *search.Finding, replay func(file string, uses func(string) bool) string) (*report.Run, error) {
	command := func(file string) string {
		text := replay(file, f.Result.Source.Uses)
		if n := f.Repeats(); n > 0 {
			text += fmt.Sprintf(" --repeat %d --until-failure", n)
		}
		for _, name := range f.Needs {
			text += " --set " + name + "=..."
		}
		return text
	}
	run := report.NewRunHiding(f.Result, command(f.File), f.Secrets)
	if f.Reference != nil {
		run.Reference = f.Secrets.With(f.Reference.History).History(f.Reference.History)
	}
	if f.Known != "" {
		return run, nil
	}
	citeSteps(run)

	// Whoever reads the issue has the project, but not this --out.
	root, shared := projectRoot(f.Result.Source.Sample.Config.Dir), *f
	shared.File = filepath.Join(root, filepath.Base(f.File))
	text, err := f.Text(command(f.File))
	sharedText, sharedErr := shared.Text(command(shared.File))
	if err := errors.Join(err, sharedErr); err != nil {
		return run, err
	}
	finding := shown(f)
	run.Issue = finding.Issue(run, report.Recipe{Root: root, Scenario: sharedText, Replay: f.Secrets.Text(command(shared.File))})
	return run, output.SaveFinding(finding, text, run.Issue)
}

// shown is a finding as a report has it. The search goes by its true symptoms, which may quote a secret.
func shown(f *search.Finding) report.Finding { return report.Finding(f.Finding).Hiding(f.Secrets) }

// projectRoot is the working directory if the config is in it, and otherwise the config's folder.
func projectRoot(configDir string) string {
	wd, _ := os.Getwd()         // without one, nothing is in it
	home, _ := os.UserHomeDir() // a path from above it would have the user's name
	if within(wd, configDir) && !within(wd, home) {
		return wd
	}
	return configDir
}

func within(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}
