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

// Code returns a Markdown code span that the text cannot close.
func Code(text string) string {
	text = strings.Join(strings.Fields(Printable(text)), " ")
	ticks := "`"
	for strings.Contains(text, ticks) {
		ticks += "`"
	}
	if len(ticks) > 1 || text == "" {
		text = " " + text + " "
	}
	return ticks + text + ticks
}

var plainWord = regexp.MustCompile(`^\(?(\pL+([-']\pL+)*|\d{1,6}(\.\d+)?[hms]?)\)?$`)

// Prose is for the middle of a line in a tracker, where even an escaped @name or #1 notifies someone.
// It puts whatever is not a plain word in a code span.
func Prose(text string) string {
	var words, code []string
	closeSpan := func(punctuation string) {
		if len(code) > 0 {
			words, code = append(words, Code(strings.Join(code, " "))+punctuation), nil
		}
	}
	for field := range strings.FieldsSeq(Printable(text)) {
		word, punctuation := field, ""
		if last := len(field) - 1; last > 0 && strings.Contains(".,;:", field[last:]) {
			word, punctuation = field[:last], field[last:]
		}
		// A quotation stays in one piece.
		quoting := strings.Count(strings.Join(code, ""), `"`)%2 == 1
		switch stillQuoting := quoting != (strings.Count(word, `"`)%2 == 1); {
		case !quoting && plainWord.MatchString(word):
			closeSpan("")
			words = append(words, field)
		case punctuation != "" && !stillQuoting:
			code = append(code, word)
			closeSpan(punctuation)
		default:
			code = append(code, field)
		}
	}
	closeSpan("")
	return strings.Join(words, " ")
}

// Fenced returns a Markdown code block that the text cannot close.
func Fenced(text string) string { return FencedAs("text", text) }

// FencedAs is Fenced for a language.
func FencedAs(language, text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	return fence + language + "\n" + strings.TrimSuffix(Printable(text), "\n") + "\n" + fence + "\n"
}

var (
	commandData     = strings.NewReplacer("%", "%25", "\n", "%0A")
	commandProperty = strings.NewReplacer("%", "%25", "\n", "%0A", ":", "%3A", ",", "%2C")
)

// CommandData makes text safe as the message of a workflow command of GitHub Actions.
func CommandData(text string) string { return commandData.Replace(Terminal(text)) }

// CommandProperty makes text safe as a property of a workflow command.
func CommandProperty(text string) string { return commandProperty.Replace(Terminal(text)) }
