package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report"
)

// A console prints results.
type console struct {
	stdout io.Writer
	style  report.Style
	// told has the sorts of result whose story or notes have been printed.
	told map[string]bool
}

func newConsole(stdout io.Writer, verbose bool) *console {
	color := terminalWidth(stdout) >= 0 && os.Getenv("NO_COLOR") == ""
	return &console{stdout: stdout, style: report.Style{Verbose: verbose, Color: color}, told: map[string]bool{}}
}

// tellsStory reports whether print would need the result's evidence.
func (c *console) tellsStory(r report.Result) bool {
	return c.style.Verbose || (r.FailsBuild() && !c.told[r.Likeness()])
}

func (c *console) print(run *report.Run) {
	if c.tellsStory(run.Result) {
		c.told[run.Likeness()] = true
		fmt.Fprint(c.stdout, run.Text(c.style))
		return
	}
	fmt.Fprint(c.stdout, run.Brief(c.style))
	if run.Verdict == oracle.Pass && !c.told[run.Likeness()] {
		c.told[run.Likeness()] = true
		fmt.Fprint(c.stdout, run.BriefNotes(c.style))
	}
}

// tellGitHub annotates the scenario files and fills the job's summary, when run by GitHub Actions.
func (c *console) tellGitHub(r report.Report, stderr io.Writer) {
	if os.Getenv("GITHUB_ACTIONS") != "true" {
		return
	}
	fmt.Fprint(c.stdout, r.Annotations(os.Getenv("GITHUB_WORKSPACE")))
	path := os.Getenv("GITHUB_STEP_SUMMARY")
	if path == "" {
		return
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err == nil {
		_, err = fmt.Fprintln(file, r.Markdown())
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		fmt.Fprintln(stderr, "Cannot add to the job's summary:", err)
	}
}
