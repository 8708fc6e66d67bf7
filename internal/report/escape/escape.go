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

var (
	plainWord = regexp.MustCompile(`^(\pL+([-']\pL+)*|\d{1,6}(\.\d+)?[hms]?|e\.g)$`)
	// token is a word, in which a quotation or a code span stays in one piece.
	token = regexp.MustCompile(`(?:"(?:[^"\\]|\\.)*"|` + "`[^`]+`" + `|\S)+`)
	// plainTitle has nothing that a tracker would take for markup, a mention or an issue's number.
	plainTitle = regexp.MustCompile(`^[\pL\d .,'"/-]*$`)
)

// Prose is for the middle of a line in a tracker, where even an escaped @name or #1 notifies someone.
// It puts whatever is not a plain word in a code span, and leaves the sentence's punctuation outside.
func Prose(text string) string {
	var words, code []string
	closeSpan := func(punctuation string) {
		if len(code) > 0 {
			words[len(words)-1] += Code(strings.Join(code, " ")) + punctuation
			code = nil
		}
	}
	for _, field := range token.FindAllString(Printable(text), -1) {
		before, word, after := unpunctuated(field)
		if plainWord.MatchString(word) {
			closeSpan("")
			words = append(words, field)
			continue
		}
		if before != "" || len(code) == 0 {
			closeSpan("")
			words = append(words, before)
		}
		if len(word) > 2 && strings.Count(word, "`") == 2 && word[0] == '`' && word[len(word)-1] == '`' {
			word = word[1 : len(word)-1] // it is marked as code already
		}
		if code = append(code, word); after != "" {
			closeSpan(after)
		}
	}
	closeSpan("")
	return strings.Join(words, " ")
}

// unpunctuated splits off the marks that belong to the sentence. A bracket that the word itself closes, as in f(x), stays.
func unpunctuated(field string) (before, word, after string) {
	word = field
	if len(word) > 1 && word[0] == '(' {
		before, word = "(", word[1:]
	}
	for len(word) > 1 && !strings.HasSuffix(word, "...") {
		last := word[len(word)-1:]
		if !strings.Contains(".,;:", last) && (last != ")" || strings.Count(word, ")") <= strings.Count(word, "(")) {
			break
		}
		word, after = word[:len(word)-1], last+after
	}
	return before, word, after
}

// Title is Prose for a heading, which stays as it is if it can, as it will be pasted into a tracker's title.
func Title(text string) string {
	if plainTitle.MatchString(text) && !strings.Contains(text, "www.") {
		return text
	}
	return Prose(text)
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
