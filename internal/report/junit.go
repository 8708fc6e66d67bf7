package report

import (
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report/escape"
)

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []*junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCounts struct {
	Name     string  `xml:"name,attr"`
	Tests    int     `xml:"tests,attr"`
	Failures int     `xml:"failures,attr"`
	Errors   int     `xml:"errors,attr"`
	Skipped  int     `xml:"skipped,attr"`
	Time     seconds `xml:"time,attr"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	File    string        `xml:"file,attr,omitempty"`
	Time    seconds       `xml:"time,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Skipped *junitProblem `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

// seconds are written with no exponent, which some readers refuse.
type seconds float64

func (s seconds) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%.3f", float64(s)), nil }

// writeJUnit makes a suite of each folder. Whatever fails the build is a failure or an error there too.
func (r Report) writeJUnit(w io.Writer) error {
	all := junitSuites{junitCounts: junitCounts{Name: "unsettle"}}
	add := func(c junitCase) {
		i := slices.IndexFunc(all.Suites, func(s *junitSuite) bool { return s.Name == c.Class })
		if i < 0 {
			i, all.Suites = len(all.Suites), append(all.Suites, &junitSuite{junitCounts: junitCounts{Name: c.Class}})
		}
		all.Suites[i].Cases = append(all.Suites[i].Cases, c)
		all.Suites[i].count(c)
		all.count(c)
	}
	runs := map[string]int{}
	for _, result := range r.Results {
		c := junitCaseOf(result)
		// Readers keep only one case of a name.
		if runs[c.Class+"/"+c.Name]++; runs[c.Class+"/"+c.Name] > 1 {
			c.Name += fmt.Sprintf(" (run %d)", runs[c.Class+"/"+c.Name])
		}
		add(c)
	}
	if gaps := r.Gaps(); len(gaps) > 0 {
		message := escape.Printable(strings.Join(gaps, "; "))
		add(junitCase{Name: "incomplete", Class: "unsettle", Error: &junitProblem{Message: message, Type: string(oracle.Error)}})
	}
	all.Time = seconds(r.Seconds)

	encoder := xml.NewEncoder(w)
	encoder.Indent("", "  ")
	if _, err := io.WriteString(w, xml.Header); err != nil {
		return err
	}
	if err := encoder.Encode(all); err != nil {
		return err
	}
	_, err := io.WriteString(w, "\n")
	return err
}

func junitCaseOf(r Result) junitCase {
	folder, _, _ := strings.Cut(r.Name(), "/")
	c := junitCase{
		Name: escape.Printable(r.Scenario), Class: escape.Printable(folder),
		File: escape.Printable(r.File), Time: seconds(r.Seconds),
	}
	problem := &junitProblem{Message: escape.Printable(r.Headline()), Type: string(r.Verdict), Text: escape.Printable(r.Story)}
	switch {
	case r.Known():
		c.Skipped, c.Output = &junitProblem{Message: escape.Printable("known failure: " + r.KnownFailure.Link)}, problem.Text
	case r.Verdict == oracle.Skipped:
		c.Skipped = &junitProblem{Message: problem.Message}
	case r.Verdict == oracle.Violated:
		c.Failure = problem
	case r.Verdict != oracle.Pass:
		c.Error = problem
	case r.KnownFailure != nil:
		c.Output = escape.Printable("This run " + r.fixedNotice() + " if it always does.")
	}
	return c
}

func (n *junitCounts) count(c junitCase) {
	n.Tests, n.Time = n.Tests+1, n.Time+c.Time
	switch {
	case c.Failure != nil:
		n.Failures++
	case c.Error != nil:
		n.Errors++
	case c.Skipped != nil:
		n.Skipped++
	}
}
