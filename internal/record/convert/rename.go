package convert

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

const (
	namespaceVar = "${NAMESPACE}"
	// dollarVar keeps a ${NAME} in the user's own text from being taken for a variable.
	dollarVar = "DOLLAR"
)

var looksLikeVar = regexp.MustCompile(`\$(\{[A-Za-z_][A-Za-z0-9_-]*\})`)

// A renamer puts variables in the place of what differs from run to run.
type renamer struct {
	namespace string
	// anywhere is set if the namespace's name is replaced wherever it stands as a word.
	anywhere bool
	vars     map[string]string
	// escaped is set once dollarVar has been used.
	escaped bool
}

// value returns a renamed copy of an unstructured value, which stands under key.
func (r *renamer) value(key string, value any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, field := range value {
			fields[key] = r.value(key, field)
		}
		return fields
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = r.value(key, item)
		}
		return items
	case string:
		return r.text(key, value)
	}
	return value
}

func (r *renamer) text(key, text string) string {
	if looksLikeVar.MatchString(text) {
		text, r.escaped = looksLikeVar.ReplaceAllString(text, "$${"+dollarVar+"}$1"), true
	}
	for _, name := range slices.Sorted(maps.Keys(r.vars)) {
		text = replaceWord(text, r.vars[name], "${"+name+"}", func(_, _ string) bool { return true })
	}
	return replaceWord(text, r.namespace, namespaceVar, func(before, after string) bool { return r.anywhere || isNamespace(key, before, after) })
}

// isNamespace tells from its key, and from the text around it, that a word is a namespace. Other things are called default too.
func isNamespace(key, before, after string) bool {
	key = strings.ToLower(key)
	if before+after == "" {
		return strings.Contains(key, "namespace") || key == "kubernetes.io/metadata.name"
	}
	return strings.HasSuffix(before, ".") && strings.HasPrefix(after, ".svc") ||
		strings.HasSuffix(before, "system:serviceaccount:") && strings.HasPrefix(after, ":") ||
		strings.HasSuffix(before, "namespace=") && after == "" ||
		before == "" && strings.HasPrefix(after, "/") && !strings.Contains(key, "image")
}

// replaceWord replaces word where no letter or digit touches it, and where fits the text on both sides.
func replaceWord(text, word, with string, fits func(before, after string) bool) string {
	var done strings.Builder
	copied := 0
	for from := 0; word != ""; {
		i := strings.Index(text[from:], word)
		if i < 0 {
			break
		}
		start, end := from+i, from+i+len(word)
		if from = end; !alphanumericAt(text, start-1) && !alphanumericAt(text, end) && fits(text[:start], text[end:]) {
			done.WriteString(text[copied:start] + with)
			copied = end
		}
	}
	return done.String() + text[copied:]
}

func alphanumericAt(text string, i int) bool {
	return i >= 0 && i < len(text) && strings.IndexByte("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", text[i]) >= 0
}

// refersTo reports whether an unstructured value names a namespace, as one.
func refersTo(value any, namespace string) bool {
	return anyText(value, "", func(key, text string) bool {
		return text != replaceWord(text, namespace, "", func(before, after string) bool { return isNamespace(key, before, after) })
	})
}

// anyText reports whether any string in an unstructured value fits, with the key that it stands under.
func anyText(value any, key string, fits func(key, text string) bool) bool {
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			if anyText(field, key, fits) {
				return true
			}
		}
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return anyText(item, key, fits) })
	case string:
		return fits(key, value)
	}
	return false
}
