// Package escape keeps text from scenarios, objects and logs from being taken for anything but text.
package escape

import (
	"regexp"
	"strings"
	"unicode"
)

// A CI runner takes these in a step's output for commands.
var (
	lineCommand   = regexp.MustCompile(`(?m)^([\s\p{Z}]*):(:)`)
	inlineCommand = strings.NewReplacer("##[", "## [", "##vso[", "## vso[", "##teamcity[", "## teamcity[")
)

// Printable replaces control characters other than newline and tab, those that turn the
// direction of text, and whatever XML cannot hold.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if (unicode.IsControl(r) && r != '\n' && r != '\t') || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) || r == 0xFFFE || r == 0xFFFF {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// Terminal makes text safe to print, on a screen or in a CI log.
func Terminal(text string) string {
	text = inlineCommand.Replace(Printable(text))
	if strings.Contains(text, "::") {
		text = lineCommand.ReplaceAllString(text, "$1: $2")
	}
	return text
}

var markdownSyntax = regexp.MustCompile("[\\\\`*_\\[\\]<>|&~#$@!]|://")

// Markdown makes text safe within a line or a table's cell.
func Markdown(text string) string {
	text = markdownSyntax.ReplaceAllString(strings.Join(strings.Fields(Printable(text)), " "), `\$0`)
	return strings.ReplaceAll(text, "www.", `www\.`)
}

// Fenced returns a Markdown code block that the text cannot close.
func Fenced(text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	return fence + "text\n" + strings.TrimSuffix(Printable(text), "\n") + "\n" + fence + "\n"
}

var (
	commandData     = strings.NewReplacer("%", "%25", "\n", "%0A")
	commandProperty = strings.NewReplacer("%", "%25", "\n", "%0A", ":", "%3A", ",", "%2C")
)

// CommandData makes text safe as the message of a workflow command of GitHub Actions.
func CommandData(text string) string { return commandData.Replace(Terminal(text)) }

// CommandProperty makes text safe as a property of a workflow command.
func CommandProperty(text string) string { return commandProperty.Replace(Terminal(text)) }
