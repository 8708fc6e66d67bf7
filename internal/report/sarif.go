package report

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"

	"github.com/unsettle-k8s/unsettle/internal/blame"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report/escape"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/version"
)

// GitHub refuses a rule whose description is longer than this.
const longestRule = 1000

// An alert is a finding, or a failed scenario, as code scanning shows it.
type alert struct {
	check, rule, matters string
	// identity is the same for one bug in every run and commit.
	identity string
	// paragraphs begin with the title, which is all that a list shows.
	paragraphs []string
	// places has at least one, as GitHub shows no result without.
	places []coverage.Place
}

// writeSARIF lists what fails the build. Notes and known failures are no alerts.
func (r Report) writeSARIF(w io.Writer) error {
	run := sarif.NewRunWithInformationURI("unsettle", homeAddress)
	run.Tool.Driver.WithVersion(version.Own())
	isWhole := len(r.Gaps()) == 0 && !slices.ContainsFunc(r.Results, func(result Result) bool { return result.FailsBuild() && result.Verdict != oracle.Violated })
	run.AddInvocation(sarif.NewInvocation().WithCommandLine("unsettle").WithExecutionSuccessful(isWhole))
	seen := map[string]int{}
	for _, a := range r.alerts() {
		if !slices.ContainsFunc(run.Tool.Driver.Rules, func(rule *sarif.ReportingDescriptor) bool { return *rule.ID == a.check }) {
			run.Tool.Driver.AddRule(a.descriptor())
		}
		seen[a.identity]++
		run.AddResult(a.result(seen[a.identity]))
	}
	log := sarif.NewReport()
	log.AddRun(run)
	return log.PrettyWrite(w)
}

func (r Report) alerts() (alerts []alert) {
	var findings []Finding
	if r.Hunt != nil {
		findings = slices.Clone(r.Hunt.Findings)
	}
	for _, e := range r.Explorations {
		findings = append(findings, e.Findings...)
	}
	wd, _ := os.Getwd() // without one, no file is in the repository
	repository := blame.RepositoryOf(wd)
	results, _ := r.distinct()
	for _, result := range results {
		if result.Verdict != oracle.Violated || !result.FailsBuild() || len(result.Violations) == 0 {
			continue
		}
		switch i := slices.IndexFunc(findings, func(f Finding) bool { return f.Name == result.Scenario }); {
		case i >= 0 && findings[i].Sample != "":
			alerts = append(alerts, findings[i].alert(result.Replay))
		case i < 0 && result.Issue != "": // another shard's finding stands for it
		default:
			file := scenario.Absolute(result.File)
			alerts = append(alerts, result.alert(coverage.Place{File: cmp.Or(repository.Path(file), filepath.Base(file)), Line: result.Line}))
		}
	}
	return alerts
}

func (r Result) alert(place coverage.Place) alert {
	unexpected := r.unexpected()
	v := r.Violations[slices.Index(r.Broken(), unexpected[0])]
	message, _, _ := strings.Cut(v.Message, "\n")
	a := alert{
		check: v.Invariant, rule: cmp.Or(v.Description, scenario.BuiltIn(v.Invariant).Rule(), "The scenario's "+v.Invariant+" holds."),
		identity: r.Name() + " " + v.Invariant, places: []coverage.Place{place},
		paragraphs: []string{fmt.Sprintf("Scenario %s breaks %s.", r.Name(), strings.Join(unexpected, ", ")), sentence(message)},
	}
	if r.Replay != "" {
		a.paragraphs = append(a.paragraphs, "Replay: "+r.Replay)
	}
	return a
}

func (f Finding) alert(replay string) alert {
	a := alert{
		check: f.Check, rule: f.Expected, matters: f.Matters, identity: oracle.WithoutLines(f.Cause),
		paragraphs: []string{f.Title + ".", "What was done: " + strings.Join(f.Did, " "), "Expected: " + f.Expected, "Actual: " + sentence(f.Actual)},
	}
	if f.Likely != nil {
		a.places = slices.Clone(f.Likely.Places)
		a.paragraphs = append(a.paragraphs, "These lines are likely at fault. "+f.Likely.Evidence)
	}
	a.places = append(a.places, coverage.Place{File: f.Sample})
	a.paragraphs = append(a.paragraphs, "Replay, with the file from this job's output: "+replay)
	return a
}

func (a alert) descriptor() *sarif.ReportingDescriptor {
	text := func(text string) *sarif.MultiformatMessageString {
		return sarif.NewMultiformatMessageString().WithText(sarifText(text))
	}
	rule := oneLine(a.rule)
	if len(rule) > longestRule {
		rule = "The invariant " + a.check + " holds."
	}
	return sarif.NewRule(a.check).WithName(a.check).
		WithShortDescription(text("Broken: " + a.check)).WithFullDescription(text(rule)).WithHelp(text(strings.TrimSpace(a.rule + "\n\n" + a.matters)))
}

// result is that of the nth alert with its identity.
func (a alert) result(n int) *sarif.Result {
	result := sarif.NewRuleResult(a.check).WithLevel(sarif.LevelError).WithMessage(sarif.NewTextMessage(sarifText(strings.Join(a.paragraphs, "\n\n"))))
	// GitHub reads no other fingerprint. Left to itself it would hash the line, which all findings of one sample share.
	result.WithPartialFingerprints(map[string]string{"primaryLocationLineHash": fmt.Sprintf("%.8x:%d", sha256.Sum256([]byte(a.identity)), n)})
	result.AddLocation(locationOf(a.places[0]))
	for i, place := range a.places[1:] {
		result.AddRelatedLocation(locationOf(place).WithID(i + 1))
	}
	return result
}

func locationOf(place coverage.Place) *sarif.Location {
	file := sarif.NewSimpleArtifactLocation((&url.URL{Path: place.File}).String())
	line := max(1, place.Line)
	region := sarif.NewRegion().WithStartLine(line).WithEndLine(max(line, place.EndLine))
	return sarif.NewLocationWithPhysicalLocation(sarif.NewPhysicalLocation().WithArtifactLocation(file).WithRegion(region))
}

// In a SARIF message, braces make a placeholder and "[a](b)" a link.
var sarifSyntax = strings.NewReplacer("{", "{{", "}", "}}", "](", "] (")

func sarifText(text string) string { return sarifSyntax.Replace(escape.Printable(text)) }
