package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/report/escape"
)

// An Exploration is one explored scenario in a Report.
type Exploration struct {
	Scenario string `json:"scenario"`
	File     string `json:"file"`
	// Shards are the parts of a split search that this covers, as "2/3".
	Shards []string `json:"shards,omitempty"`
	// Plan is equal for shards that learned the same points.
	Plan     string                      `json:"plan,omitempty"`
	Coverage coverage.Counts             `json:"coverage"`
	Points   map[string]coverage.Outcome `json:"points"`
	Grid     []coverage.Cell             `json:"grid,omitempty"`
	Masked   []string                    `json:"masked,omitempty"`
	Notes    []string                    `json:"notes,omitempty"`
	Findings []Finding                   `json:"findings"`
}

// A Finding is a failure that a search wrote a scenario for.
type Finding coverage.Finding

// Hiding returns a copy without the secrets.
func (e Exploration) Hiding(secrets *redact.Secrets) Exploration {
	hidden := e
	hidden.Points, hidden.Grid, hidden.Findings = map[string]coverage.Outcome{}, nil, nil
	hidden.Masked, hidden.Notes = lists.Map(e.Masked, secrets.Text), lists.Map(e.Notes, secrets.Text)
	for name, outcome := range e.Points {
		hidden.Points[secrets.Text(name)] = outcome
	}
	for _, c := range e.Grid {
		for _, text := range []*string{&c.Point, &c.Phase, &c.Site, &c.Why, &c.Symptom} {
			*text = secrets.Text(*text)
		}
		hidden.Grid = append(hidden.Grid, c)
	}
	for _, f := range e.Findings {
		hidden.Findings = append(hidden.Findings, f.Hiding(secrets))
	}
	return hidden
}

// Hiding returns a copy without the secrets. Its Account has none.
func (f Finding) Hiding(secrets *redact.Secrets) Finding {
	f.Faults, f.Symptoms = secrets.Text(f.Faults), lists.Map(f.Symptoms, secrets.Text)
	return f
}

// String is the line that introduces a finding.
func (f Finding) String() string {
	label, confidence := "FOUND ", coverage.Finding(f).Confidence()
	if f.Replays == 0 {
		label = "SUSPECT "
	}
	if f.Alike > 0 {
		confidence += fmt.Sprintf("; %s failed in the same way", Count(f.Alike, "other fault"))
	}
	// Earlier releases gave a finding no title.
	lines := []string{label + cmp.Or(f.Title, f.Name), "Fault: " + cmp.Or(f.Faults, "none added"), sentence(confidence)}
	return escape.Terminal(strings.Join(append(lines, f.consequences()...), "\n  ") + "\n")
}

// String states the coverage, and what was not compared.
func (e Exploration) String() string {
	c, confirmed := e.Coverage, lists.Count(e.Findings, func(f Finding) bool { return f.Replays != 0 })
	found := Count(confirmed, "finding")
	if len(e.Findings) > confirmed {
		found += ", " + Count(len(e.Findings)-confirmed, "unconfirmed suspect")
	}
	text := fmt.Sprintf("EXPLORED %s  %s\n  Fault points: %d found, %d pruned, %d tried (%d unfired), %d left for lack of time",
		e.File, found, c.Found, c.Pruned, c.Tried, c.Unfired, c.Left)
	if c.Elsewhere > 0 {
		text += fmt.Sprintf(", %d in other shards", c.Elsewhere)
	}
	if c.Pairs > 0 {
		text += fmt.Sprintf("; %s tried", Count(c.Pairs, "pair"))
	}
	for _, f := range e.Findings {
		if f.Alike > 0 {
			text += fmt.Sprintf("\n  %s failed in the same way as %s", Count(f.Alike, "other fault"), f.Name)
		}
	}
	undecided := 0
	for _, outcome := range e.Points {
		if outcome == coverage.Undecided {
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
