package redact

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

// Mark stands in for what is hidden. It needs no quoting in a shell, in YAML or in Markdown.
const Mark = "REDACTED"

const (
	// longPrefix is how much of a value gives it away, though the rest is missing.
	longPrefix = 32
	// longKey is the length from which a map's key could be a secret, and not just a field's name.
	longKey = 12
)

func (all *Secrets) mark(s *secret) string {
	if all.unnumbered {
		return Mark
	}
	return Mark + "-" + strconv.Itoa(s.number)
}

// History returns a copy with the secrets hidden.
func (all *Secrets) History(h *history.History) *history.History {
	if h == nil {
		return nil
	}
	hidden := *h
	hidden.Before = nil
	for _, object := range h.Before {
		hidden.Before = append(hidden.Before, visitObject(object, all.hide))
	}
	hidden.Entries = make([]history.Entry, len(h.Entries))
	for i, e := range h.Entries {
		hidden.Entries[i] = visitEntry(e, all.hide)
	}
	return &hidden
}

func (all *Secrets) hide(at place, value string) string {
	switch {
	case at.isKey && len(value) < longKey:
		return value
	case !at.secret || value == "":
		for _, w := range all.weak {
			if w.value == value && w.key.MatchString(at.key) {
				return all.mark(w.secret)
			}
		}
		return all.Text(value)
	}
	if s := all.byValue[at.decode(value)]; s != nil {
		return all.mark(s)
	}
	return Mark
}

var keyLine = regexp.MustCompile(`[A-Za-z0-9+/=]{16,}\s*$|^\s*[A-Za-z0-9+/=]+\s*$`)

// Logs returns a copy with the secrets hidden.
func (all *Secrets) Logs(lines []history.LogLine) []history.LogLine {
	hidden := make([]history.LogLine, len(lines))
	logs := map[string]func(string) string{}
	for i, line := range lines {
		if logs[line.Process] == nil {
			logs[line.Process] = all.Log()
		}
		line.Text = logs[line.Process](line.Text)
		hidden[i] = line
	}
	return hidden
}

// Log returns a Text for the lines of one log, in order. It also hides a private key that takes several.
func (all *Secrets) Log() func(line string) string {
	inKey := false
	return func(line string) string {
		inKey = inKey && keyLine.MatchString(line)
		if inKey {
			line = keyLine.ReplaceAllString(line, Mark)
		}
		if strings.HasSuffix(line, "PRIVATE KEY-----") && strings.Contains(line, "BEGIN") {
			inKey = true
		}
		return all.Text(line)
	}
}

// Text hides the known secrets, and whatever has the shape of a credential.
func (all *Secrets) Text(text string) string {
	mark := func(f form) string { return all.mark(f.secret) }
	return hideShapes(all.replaceWeak(all.replace(text, mark), mark), Mark)
}

func (all *Secrets) replace(text string, with func(form) string) string {
	var out strings.Builder
	done := 0
	for i := 0; len(all.forms) > 0 && i+anchor <= len(text); i++ {
		if f, length := all.longestAt(text, i); length > 0 {
			out.WriteString(text[done:i] + with(f))
			done = i + length
			i = done - 1
		}
	}
	if done > 0 {
		text = out.String() + text[done:]
	}
	return text
}

func (all *Secrets) replaceWeak(text string, with func(form) string) string {
	for _, w := range all.weak {
		if strings.Contains(text, w.value) {
			text = replaceGroup(text, w.pattern, func() string { return with(form{secret: w.secret, text: w.value}) })
		}
	}
	return text
}

// longestAt also finds the start of a value that a message has cut short.
func (all *Secrets) longestAt(text string, i int) (best form, length int) {
	for _, f := range all.forms[[anchor]byte{text[i], text[i+1], text[i+2], text[i+3]}] {
		n := anchor
		for n < len(f.text) && i+n < len(text) && text[i+n] == f.text[n] {
			n++
		}
		cut := n >= longPrefix || strings.Contains(text[max(i, i+n-3):min(len(text), i+n+3)], "...")
		// The letter of an escape, as in \n, does not join a word.
		joined := (i > 0 && isWordByte(text[i-1]) && (i < 2 || text[i-2] != '\\')) || (i+n < len(text) && isWordByte(text[i+n]))
		if n > length && (!f.word || !joined) && (n == len(f.text) || cut && !all.names.isFamiliar(f.text[:n], true)) {
			best, length = f, n
		}
	}
	return best, length
}

func isWordByte(b byte) bool { return b >= '0' && b <= '9' || b|0x20 >= 'a' && b|0x20 <= 'z' }

// shapes are credentials that a history never holds, and so are known only by their looks.
// The hint saves running the pattern, whose first group is hidden.
var shapes = []struct {
	hint    string
	pattern *regexp.Regexp
}{
	{"eyJ", regexp.MustCompile(`(eyJ[\w-]{8,}\.[\w-]+(?:\.[\w-]*)?)`)},
	{"ZXlKaGJHY2", regexp.MustCompile(`(ZXlKaGJHY2[\w+/=]+)`)}, // the same in base64
	{"earer ", regexp.MustCompile(`\b[Bb]earer ([\w.~+/=-]{16,})`)},
	{"Basic ", regexp.MustCompile(`(?i:authorization)\W{1,8}Basic ([\w+/=]+)`)},
	{"://", regexp.MustCompile(`://[^/:@\s]+:([^/@\s$]+)@`)},
	{"PRIVATE KEY-----", regexp.MustCompile(`BEGIN [A-Z ]*PRIVATE KEY-----(?:\s|\\n)*([A-Za-z0-9+/=][^-]*[A-Za-z0-9+/=])`)},
}

// proxyToken is what crypto/rand.Text makes.
var proxyToken = regexp.MustCompile(`(?:\b|\\[nt])([A-Z2-7]{26})\b`)

func hideShapes(text, with string) string {
	mark := func() string { return with }
	for _, shape := range shapes {
		if strings.Contains(text, shape.hint) {
			text = replaceGroup(text, shape.pattern, mark)
		}
	}
	run := 0
	for i := range len(text) {
		if run++; text[i] < '2' || text[i] > 'Z' {
			run = 0
		} else if run == 26 {
			return replaceGroup(text, proxyToken, mark)
		}
	}
	return text
}

func replaceGroup(text string, pattern *regexp.Regexp, with func() string) string {
	matches := pattern.FindAllStringSubmatchIndex(text, -1)
	if matches == nil {
		return text
	}
	var out strings.Builder
	done := 0
	for _, match := range matches {
		out.WriteString(text[done:match[2]] + with())
		done = match[3]
	}
	return out.String() + text[done:]
}
