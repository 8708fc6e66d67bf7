package redact

import (
	"crypto/sha256"
	"regexp"
	"strconv"
	"strings"
)

// credentialEnd ends the name of a field, or of a variable, that holds a credential. "bypass" does not.
const credentialEnd = `(?:(?i:pass(?:word|wd|phrase)|token|client[-_]?secret|(?:api|access|secret|private|master|encryption|signing|licen[cs]e)[-_]?key)` +
	`|(?:\b|_)(?i:pass|pwd)|Pass|Pwd)`

var (
	credentialField = regexp.MustCompile(credentialEnd + `$`)
	// credentialName is wider, for where "secret" cannot mean the name of a Secret.
	credentialName = regexp.MustCompile(`(?:` + credentialEnd + `|(?i:secret))$`)
	// assignment finds a credential in an argument or a connection string. A reference, such as $(NAME), is none.
	assignment = regexp.MustCompile(`(` + credentialEnd + `)=([^\s"',;&$%{<][^\s"',;&]{3,})`)
)

// addField learns the credentials in a field of an object that is no Secret.
func (all *Secrets) addField(key, value string) (added []*secret) {
	if strings.Contains(value, "=") {
		for _, match := range assignment.FindAllStringSubmatch(value, -1) {
			added = append(added, all.addField(match[1], match[2])...)
		}
	}
	if !all.namesCredential(key) {
		return added
	}
	// Such a field may also choose a mode, or name a Secret or one of its keys.
	lower := strings.ToLower(value)
	if value == "" || isCommon(value) || all.names.objects[lower] || all.names.parts[lower] || strings.HasPrefix(value, "$(") {
		return added
	}
	if !credentialField.MatchString(key) && nameShape.MatchString(value) {
		return added
	}
	s := all.add(place{key: key}, value)
	s.validated = true
	return append(added, s)
}

// namesCredential remembers its answers, as a history has the same few keys many thousand times.
func (all *Secrets) namesCredential(key string) bool {
	answer, known := all.credentialKeys[key]
	if !known {
		answer = credentialName.MatchString(key)
		all.credentialKeys[key] = answer
	}
	return answer
}

// standIn takes a secret's place in a scenario. Where a schema or a webhook may look at it,
// it has the length of the true value and the same sorts of character, but not their order.
func (s *secret) standIn() string {
	if !s.validated {
		return "stand-in-" + strconv.Itoa(s.number)
	}
	var sorts []string
	for _, sort := range []string{"abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ", "1234567890"} {
		if strings.ContainsAny(s.value, sort) {
			sorts = append(sorts, sort[:6]) // these are hexadecimal too
		}
	}
	if len(sorts) == 0 {
		sorts = []string{"abcdef"}
	}
	choices := sha256.Sum256([]byte(strconv.Itoa(s.number))) // secrets that differ get stand-ins that do
	text := []rune(s.value)
	for i := range text {
		sort := sorts[i%len(sorts)]
		text[i] = rune(sort[int(choices[i%len(choices)])%len(sort)])
	}
	if i := strings.IndexAny(s.value, "!#%&*+,-./:;=?@^_~"); i >= 0 {
		text[len(text)/2] = rune(s.value[i])
	}
	return string(text)
}
