package redact

import (
	_ "embed"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

// names are what a run calls things by, in lower case. A Secret does not make them secret by repeating them.
type names struct {
	// objects name objects and kinds; parts name fields, containers, ports, images and states.
	objects, parts, labels map[string]bool
}

var (
	//go:embed words.txt
	wordList    string
	commonWords = sets.New(strings.Fields(wordList)...)

	// A quantity is a small number, a size, a duration, a version or an IP address.
	quantity = regexp.MustCompile(`^(\d{1,5}(ms|[smh]|[kmgt]i?)?|v?\d{1,3}(\.\d{1,3}){1,3})$`)
	// A readable word is not one that a generator of passwords would make.
	readableWord = regexp.MustCompile(`^([a-z]{1,14}\d{0,2}|\d{1,5})$`)
	nameShape    = regexp.MustCompile(`^[a-z0-9]+([-_.:/]+[a-z0-9]+)*$`)
	nameField    = regexp.MustCompile(`^(name|namespace|kind|apiVersion|image|type|reason|phase|protocol|port|targetPort|\w+Name)$`)

	credentialKey = regexp.MustCompile(credentialWords + `$|(?i:secret|auth)$`)
	// A descriptiveKey says where to connect or as whom, which is no credential.
	descriptiveKey = regexp.MustCompile(`^(?i:(.*[-_.]|pg|db)?(user|host|port|db|database|schema|namespace|server|endpoint|region|bucket|type|provider|name)[-_]?(name)?)$`)
)

// credentialWords end the name of a credential. A bare "secret" or "key" more often introduces a name.
const credentialWords = `(?i:pass(?:word|wd|phrase)?|pwd|token|(?:api|access|secret|private)[-_]?key|client[-_]?secret)`

func (n names) addObjects(list ...string) {
	for _, name := range list {
		n.objects[strings.ToLower(name)] = true
	}
}

func (n names) addHistory(h *history.History) {
	if h == nil {
		return
	}
	n.addObjects(h.Namespace)
	for _, e := range h.Entries {
		if r := e.Revision; r != nil {
			n.addObjects(r.Object.GetName(), r.Object.GetNamespace(), r.Object.GetKind())
			n.addParts("", r.Object.Object)
		} else if r := e.Request; r != nil {
			n.addObjects(r.Name, r.Controller, r.Fake, r.Op, r.Group, r.Resource, r.Subresource)
		}
	}
}

// addParts gathers the names within the value of a field.
func (n names) addParts(field string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			n.parts[strings.ToLower(key)] = true
			if label, ok := item.(string); ok && field == "labels" {
				n.labels[strings.ToLower(label)] = true
			} else if field != "data" && field != "stringData" {
				n.addParts(key, item)
			}
		}
	case []any:
		for _, item := range value {
			n.addParts(field, item)
		}
	case string:
		if nameField.MatchString(field) {
			n.parts[strings.ToLower(value)] = true
		}
	}
}

// isName reports whether a value that was found under key also names something. A controller may
// copy a secret into a label or a key, so only readable values count, and a credential has to fit closely.
func (n names) isName(value, key string) bool {
	value = strings.ToLower(value)
	if n.objects[value] {
		return true
	}
	words := wordsOf(value)
	if !nameShape.MatchString(value) || slices.ContainsFunc(words, func(word string) bool {
		return !readableWord.MatchString(word) && (!descriptiveKey.MatchString(key) || !within(n.objects, word))
	}) {
		return false
	}
	if credentialKey.MatchString(key) {
		return within(n.objects, value) || len(words) == 1 && within(n.parts, value)
	}
	return descriptiveKey.MatchString(key) || within(n.objects, value) || within(n.parts, value) || n.labels[value]
}

// isFamiliar reports whether a piece of a secret has only words that the run uses anyway, and so gives
// nothing away.
func (n names) isFamiliar(text string, cutShort bool) bool {
	words := wordsOf(strings.ToLower(text))
	if last := len(words) - 1; cutShort && last > 0 && len(words[last]) < anchor {
		words = words[:last]
	}
	return slices.ContainsFunc(words, func(word string) bool { return !quantity.MatchString(word) }) &&
		!slices.ContainsFunc(words, func(word string) bool { return !isCommon(word) && !n.isName(word, "") })
}

func isCommon(value string) bool {
	value = strings.ToLower(value)
	return commonWords.Has(value) || quantity.MatchString(value)
}

func wordsOf(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r < 0x80 && !isWordByte(byte(r)) })
}

// within reports whether part is one of the names, or some whole words of one.
func within(names map[string]bool, part string) bool {
	for name := range names {
		before, after, found := strings.Cut(name, part)
		if found && (before == "" || !isWordByte(before[len(before)-1])) && (after == "" || !isWordByte(after[0])) {
			return true
		}
	}
	return names[part]
}
