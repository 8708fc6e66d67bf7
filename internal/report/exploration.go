package report

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/explore"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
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
	Masked   []string                   `json:"masked,omitempty"`
	Notes    []string                   `json:"notes,omitempty"`
	Findings []Finding                  `json:"findings"`
}

// A Finding is a failure that the explorer wrote a scenario for.
type Finding struct {
	Name string `json:"name"`
	// File is relative to the report.
	File   string `json:"file"`
	Faults string `json:"faults"`
	// It failed in Reproduced of Replays runs. No replays means that it is unconfirmed.
	Reproduced int `json:"reproduced"`
	Replays    int `json:"replays"`
	// Alike is how many other faults failed in the same way.
	Alike int `json:"alike"`
}

// FoundFile is the path of a finding's scenario.
func (o *Output) FoundFile(source *scenario.Source, name string) string {
	return filepath.Join(o.dir, "found", fileName(filepath.Base(filepath.Dir(source.File()))+"-"+name, 120)+".yaml")
}

// SaveFinding writes a finding's scenario, which replay is the command to run.
func (o *Output) SaveFinding(f *explore.Finding, replay string) (Finding, error) {
	file, _ := filepath.Rel(o.dir, f.File) // both are absolute
	saved := Finding{f.Draft.Name, file, f.Faults, f.Reproduced, f.Replays, f.Alike}
	draft := f.Draft
	var broken []string
	for _, v := range f.Result.Violations {
		message, _, _ := strings.Cut(v.Message, "\n")
		broken = append(broken, printable(v.Invariant+": "+message))
	}
	comment := [explore.CommentLines]string{"Found by unsettle explore; " + saved.confidence() + ".", strings.Join(broken, "; "), "Replay: " + replay}
	draft.Comment = comment[:]
	return saved, writeFile(f.File, draft.Text(f.File))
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
	return printable(text + ".\n")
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
	return printable(text + "\n")
}

// Count is a number with its noun.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func writeFile(path string, text []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o644)
}
