package redact

import (
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var secretVariable = regexp.MustCompile(`\bSECRET_(\d{1,6})`)

// Scenario turns each secret in a scenario's text into a variable, and keeps every line in its
// place. A variable's default is a stand-in, so that the file runs as it is. Where a stand-in would
// make it fail for another reason, there is no default: needed names the variables to give with --set.
func (all *Secrets) Scenario(text string) (hidden string, needed []string) {
	return all.scenario(text, false)
}

// StandIns is Scenario with a stand-in for every secret, for a caller that will try whether those do.
func (all *Secrets) StandIns(text string) string {
	hidden, _ := all.scenario(text, true)
	return hidden
}

func (all *Secrets) scenario(text string, allStandIns bool) (hidden string, needed []string) {
	defaults := map[string]string{}
	// The scenario may come from a file that was itself found or recorded.
	taken := 0
	for _, match := range secretVariable.FindAllStringSubmatch(text, -1) {
		number, _ := strconv.Atoi(match[1]) // it has only digits
		taken = max(taken, number)
	}
	variable := func(f form) string {
		switch {
		case f.partial:
			return Mark
		case !f.spelt && !f.guarded:
			return f.text // it is a name, which the file also uses elsewhere
		case f.variable != "" && f.text == f.value:
			return "${" + f.variable + "}"
		}
		name, value := fmt.Sprint("SECRET_", taken+f.number), f.standIn()
		if f.encoded {
			name, value = name+"_BASE64", base64.StdEncoding.EncodeToString([]byte(value))
		}
		switch {
		case f.fixed && !allStandIns:
			value = "null"
		case f.validated:
			value = strconv.Quote(value) // it may have punctuation, or only digits
		}
		defaults[name] = value
		return "${" + name + "}"
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		switch key, _, _ := strings.Cut(line, ": "); {
		case strings.HasPrefix(line, "#"), key == "description":
			lines[i] = all.Text(line)
		case key != "apiVersion" && key != "kind" && key != "name" && key != "config":
			lines[i] = hideShapes(all.replace(line, variable), Mark)
		}
	}
	// A weak value's key may be on the line before it.
	lines = strings.Split(all.replaceWeak(strings.Join(lines, "\n"), variable), "\n")
	if len(defaults) == 0 {
		return strings.Join(lines, "\n"), nil
	}

	var vars []string
	for _, name := range slices.Sorted(maps.Keys(defaults)) {
		if vars = append(vars, name+": "+defaults[name]); defaults[name] == "null" {
			needed = append(needed, name)
		}
	}
	const comment = "# The SECRET variables stand for values that are never saved. Give the true ones with --set.\n"
	var own []string
	if i := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "vars:") }); i >= 0 {
		if rest, flow := strings.CutPrefix(lines[i], "vars: {"); flow {
			lines[i] = "vars: {" + strings.Join(vars, ", ") + ", " + rest
			return strings.Join(lines, "\n") + comment, needed
		}
		lines[i] = "# The vars are at the end."
		for i++; i < len(lines)-1 && (lines[i] == "" || lines[i][0] == ' '); i++ {
			own, lines[i] = append(own, lines[i]+"\n"), "#"
		}
	}
	return strings.Join(lines, "\n") + comment + "vars:\n" + strings.Join(own, "") + "  " + strings.Join(vars, "\n  ") + "\n", needed
}
