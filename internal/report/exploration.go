package report

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/explore"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/report/escape"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

// An Exploration is one explored scenario in a Report.
type Exploration struct {
	Scenario string `json:"scenario"`
	File     string `json:"file"`
	// Shards are the parts of a split search that this covers, as "2/3".
	Shards []string `json:"shards,omitempty"`
	// Plan is equal for shards that learned the same points.
	Plan     string                     `json:"plan,omitempty"`
	Coverage explore.Coverage           `json:"coverage"`
	Points   map[string]explore.Outcome `json:"points"`
	Grid     []explore.Cell             `json:"grid,omitempty"`
	Masked   []string                   `json:"masked,omitempty"`
	Notes    []string                   `json:"notes,omitempty"`
	Findings []Finding                  `json:"findings"`
}

// A Finding is a failure that the explorer wrote a scenario for.
type Finding struct {
	Name string `json:"name"`
	// File is its scenario. In the file it is relative to the report.
	File   string `json:"file"`
	Faults string `json:"faults"`
	// It failed in Reproduced of Replays runs. No replays means that it is unconfirmed.
	Reproduced int `json:"reproduced"`
	Replays    int `json:"replays"`
	// Alike is how many other faults failed in the same way.
	Alike int `json:"alike"`
}

// NewExploration copies what came of a search, without its secrets and its findings.
func NewExploration(x *explore.Exploration, shard explore.Shard) Exploration {
	secrets := secretsOf(x)
	e := Exploration{
		Scenario: x.Source.Sample.Name, File: scenario.Display(x.Source.File()), Coverage: x.Coverage, Plan: x.Plan,
		Points: map[string]explore.Outcome{}, Masked: hideAll(secrets, x.Masked), Notes: hideAll(secrets, x.Notes),
	}
	for name, outcome := range x.Points {
		e.Points[secrets.Text(name)] = outcome
	}
	for _, c := range x.Grid {
		e.Grid = append(e.Grid, explore.Cell{Point: secrets.Text(c.Point), Phase: secrets.Text(c.Phase), Site: secrets.Text(c.Site), Fault: c.Fault})
	}
	if shard.Count > 0 {
		e.Shards = []string{shard.String()}
	}
	return e
}

func secretsOf(x *explore.Exploration) *redact.Secrets {
	if x.Secrets == nil {
		return redact.In(x.Source.Sample, nil)
	}
	return x.Secrets
}

// NewSearchRun is NewRun for the verdict on a search itself, whose errors may quote any of its runs.
func NewSearchRun(x *explore.Exploration, r *runner.Result) *Run { return newRun(r, "", secretsOf(x)) }

// FoundFile is the path of a finding's scenario.
func (o *Output) FoundFile(source *load.Source, name string) string {
	stem := filepath.Join(o.dir, "found", fileName(filepath.Base(filepath.Dir(source.File()))+"-"+name, 120))
	return freePath(stem, ".yaml", func(path string) bool { return checkOurs(path) == nil })
}

// SaveFinding writes a finding's scenario, which replay is the command to run. It returns the
// finding and its run even if it fails.
func (o *Output) SaveFinding(x *explore.Exploration, f *explore.Finding, replay string) (Finding, *Run, error) {
	secrets := redact.In(x.Source.Sample, f.Result.History)
	draft := f.Draft
	_, needed := secrets.Scenario(string(draft.Text(f.File)))
	for _, name := range needed {
		replay += " --set " + name + "=..."
	}
	run := newRun(f.Result, replay, secrets)
	if run.Replay = secrets.Text(replay); f.Reference != nil {
		run.Reference = secrets.With(f.Reference.History).History(f.Reference.History)
	}

	saved := Finding{draft.Name, f.File, secrets.Text(f.Faults), f.Reproduced, f.Replays, f.Alike}
	var broken []string
	for _, finding := range run.findings() {
		line, _, _ := strings.Cut(finding, "\n")
		broken = append(broken, line)
	}
	comment := [explore.CommentLines]string{
		"Found by unsettle explore; " + saved.confidence() + ".", escape.Printable(strings.Join(broken, "; ")), escape.Printable("Replay: " + run.Replay),
	}
	draft.Comment = comment[:]
	text, _ := secrets.Scenario(string(draft.Text(f.File)))
	return saved, run, writeText(f.File, text)
}

func (f Finding) confidence() string {
	if f.Replays == 0 {
		return "not confirmed, as the exploration was interrupted"
	}
	return fmt.Sprintf("reproduced %d of %d", f.Reproduced, f.Replays)
}

// String is the line that introduces a finding.
func (f Finding) String() string {
	text := "FOUND with no fault added"
	if f.Faults != "" {
		text = "FOUND " + f.Faults
	}
	text += "\n  " + strings.ToUpper(f.confidence()[:1]) + f.confidence()[1:]
	if f.Alike > 0 {
		text += fmt.Sprintf("; %s failed in the same way", Count(f.Alike, "other fault"))
	}
	return escape.Terminal(text + ".\n")
}

// String states the coverage, and what was not compared.
func (e Exploration) String() string {
	c := e.Coverage
	text := fmt.Sprintf("EXPLORED %s  %s\n  Fault points: %d found, %d pruned, %d tried (%d unfired), %d left for lack of time",
		e.File, Count(len(e.Findings), "finding"), c.Found, c.Pruned, c.Tried, c.Unfired, c.Left)
	if c.Elsewhere > 0 {
		text += fmt.Sprintf(", %d in other shards", c.Elsewhere)
	}
	if c.Pairs > 0 {
		text += fmt.Sprintf("; %s tried", Count(c.Pairs, "pair"))
	}
	undecided := 0
	for _, outcome := range e.Points {
		if outcome == explore.Undecided {
			undecided++
		}
	}
	if undecided > 0 {
		text += fmt.Sprintf("\n  Undecided: %d of those tried; report.json names them", undecided)
	}
	if shown := min(len(e.Masked), 4); shown > 0 {
		text += "\n  Masked, as they differ between fault-free runs: " + strings.Join(e.Masked[:shown], ", ")
		if len(e.Masked) > shown {
			text += fmt.Sprintf(", and %d more in report.json", len(e.Masked)-shown)
		}
	}
	for _, note := range e.Notes {
		text += "\n  Note: " + note
	}
	return escape.Terminal(text + "\n")
}
