// Package redact keeps Secret values, tokens and credentials out of what is shown or saved.
// It works on copies, so that a run is judged on the true values.
//
// It learns values from steps, manifests, objects, requests, patches, last-applied annotations, TokenRequests and TokenReviews,
// and from the calls, replies and states of fakes. One value has one number within a run. What is known only by its looks,
// such as a JWT, a Bearer or Basic header, a password in a URL or a PEM key, has no number, and nor has anything in a node's log.
package redact

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// Secrets are the values to hide in one run.
type Secrets struct {
	byValue map[string]*secret
	// forms has the ways in which the values may be spelt, by their first bytes.
	forms map[[anchor]byte][]form
	// weak values say too little by themselves, and are hidden only after a key.
	weak  []keyed
	names names
	// credentialKeys has the answers of namesCredential.
	credentialKeys map[string]bool
	unnumbered     bool
}

// A secret has a number, so that a report still shows which values are equal.
type secret struct {
	number int
	value  string
	// variable names the private variable that has this value, if one does.
	variable string
	// validated is set for a field of an object that is no Secret, which may not take just any text.
	validated bool
	// fixed is set if no other value could take its place in a scenario.
	fixed bool
	// spelt is set once it is hidden wherever it appears, and guarded once it is hidden after a key.
	spelt, guarded bool
	keys           []string
}

type form struct {
	*secret
	text string
	// encoded is set for base64. word is set for a form that also occurs inside other words.
	encoded, word bool
	// partial is set for what the value adds to the base64 of a longer text.
	partial bool
}

type keyed struct {
	*secret
	value string
	// key fits the names of the fields that give the value away, and pattern the value after such a name.
	key, pattern *regexp.Regexp
}

const (
	anchor = 4
	// minLine is the shortest line of a longer value that is hidden when it stands alone.
	minLine = 8
)

var (
	plainWord = regexp.MustCompile(`^([A-Za-z]{1,11}|\d+)$`)
	boolean   = regexp.MustCompile(`^(?i:true|false|null|none)$`)
	// innerCredential finds the part that matters in a value that is a URL or a whole file.
	innerCredential = regexp.MustCompile(`(?i)(?:([\w-]*(?:pass|password|passwd|secret|token|auth|key))["']?\s*[:=]\s*["']?|://[^/:@\s]+:)([^\s"',;&@}]{4,})`)
)

// In gathers the secrets of a scenario and of its history. Either may be nil.
func In(s *scenario.Scenario, h *history.History) *Secrets {
	all := &Secrets{
		byValue: map[string]*secret{}, forms: map[[anchor]byte][]form{}, credentialKeys: map[string]bool{},
		names: names{map[string]bool{}, map[string]bool{}, map[string]bool{}},
	}
	return all.WithRun(s, h)
}

// WithRun adds the secrets of another scenario and of its history, and returns all. Either may be nil.
func (all *Secrets) WithRun(s *scenario.Scenario, h *history.History) *Secrets {
	all.names.addHistory(h)
	if s != nil {
		all.inScenario(s)
	}
	return all.inHistory(h)
}

// With adds the secrets of another run, and returns all.
func (all *Secrets) With(h *history.History) *Secrets { return all.WithRun(nil, h) }

// Unnumbered makes every mark plain, and returns all. It is for text that is read beside a run whose numbers mean other values.
func (all *Secrets) Unnumbered() *Secrets {
	all.unnumbered = true
	return all
}

func (all *Secrets) inHistory(h *history.History) *Secrets {
	if h == nil {
		return all
	}
	known := len(all.byValue)
	for _, object := range h.Before {
		visitObject(object, all.learn)
	}
	for _, e := range h.Entries {
		visitEntry(e, all.learn)
	}
	// A field that the controller filled in would not have the stand-in in a replay.
	for _, s := range all.byValue {
		if s.number > known && s.validated {
			s.fixed = true
		}
	}
	return all
}

func (all *Secrets) inScenario(s *scenario.Scenario) {
	var objects scenario.Objects
	for _, step := range s.Steps {
		if step.Apply != nil {
			objects = append(objects, *step.Apply...)
		} else if step.Assert != nil && step.Assert.Resource != nil {
			objects = append(objects, *step.Assert.Resource...)
		}
	}
	for _, object := range objects {
		all.names.addObjects(object.GetName(), object.GetKind())
		all.names.addParts("", object.Object)
	}

	// These have a counterpart in the config, which a finding's scenario does not copy.
	fixed := func(at place, value string) string {
		if s := all.add(at, value); s != nil {
			s.fixed = true
		}
		return value
	}
	for _, fake := range s.Config.Fakes {
		if fake.Broker != nil {
			fixed(place{key: "password"}, fake.Broker.Password)
		}
	}
	for _, c := range s.Config.Controllers {
		for _, name := range slices.Sorted(maps.Keys(c.Env)) {
			if credentialName.MatchString(name) {
				fixed(place{key: name}, c.Env[name])
			}
		}
	}
	installed := func(at place, value string) string {
		if at.secret {
			return fixed(at, value)
		}
		for _, s := range all.addField(at.key, value) {
			s.fixed = true
		}
		return value
	}
	if s.Config.Install != nil {
		for _, object := range s.Config.Install.Objects {
			if object.GetKind() != kinds.CRD { // large, and only describes fields
				visit(object.Object, place{}, installed)
			}
		}
	}

	for _, fake := range s.Fakes {
		if b := fake.Broker; b != nil && b.Password != "" {
			all.add(place{key: "password"}, b.Password)
			all.add(place{key: "auth"}, b.Username+":"+b.Password)
		}
	}
	for _, object := range objects {
		visit(object.Object, place{}, all.learn)
	}
	for _, step := range s.Steps {
		if p := step.Patch; p != nil {
			kind, _ := s.Kinds.Find(p.Kind)
			visit(p.Merge, place{secretObject: kind.Group == "" && kind.Name == "Secret"}, all.learn)
		} else if step.Inject != nil {
			visit(step.Inject.Body, place{outside: true}, all.learn)
		}
	}

	for _, name := range slices.Sorted(maps.Keys(s.Private)) {
		all.addPrivate(name, s.Private[name])
	}
}

// addPrivate hides a variable's value everywhere, even if it looks like a name.
func (all *Secrets) addPrivate(name, value string) {
	s := all.add(place{key: name}, value)
	s.variable, s.fixed = name, true
	if !s.spelt {
		all.spell(s, strings.TrimSpace(value))
	}
}

func (all *Secrets) learn(at place, value string) string {
	if at.secret {
		all.add(at, value)
	} else {
		all.addField(at.key, value)
	}
	return value
}

// add returns nil for an empty value.
func (all *Secrets) add(at place, value string) *secret {
	if value = at.decode(value); value == "" {
		return nil
	}
	s := all.byValue[value]
	if s == nil {
		s = &secret{number: len(all.byValue) + 1, value: value, fixed: strings.ContainsAny(strings.TrimSpace(value), "\n{") || strings.Contains(value, "://")}
		all.byValue[value] = s
		all.addForm(form{secret: s, text: base64.StdEncoding.EncodeToString([]byte(value)), encoded: true})
		all.addForm(form{secret: s, text: fmt.Sprintf("%d", []byte(value))})
	}
	plain := strings.TrimSpace(value)
	if s.spelt || plain == "" || slices.Contains(s.keys, at.key) {
		return s
	}
	s.keys = append(s.keys, at.key)
	if isName := all.names.isName(plain, at.key); isName || len(plain) < anchor || plain == at.key || isCommon(plain) {
		all.addWeak(s, plain, at.key, isName)
	} else {
		all.spell(s, plain)
	}
	return s
}

// afterKey is what may stand between a key and its value: in a log, a file, a message or a container's env.
const afterKey = `\\?["']?(?:\]\.value|[,\s]+\\?["']?value\\?["']?)?(?:\s*[:=!]+\s*| is (?:"[^"]*", want )?)\\?["']?`

// addWeak hides a value only where the text before it says what it is.
func (all *Secrets) addWeak(s *secret, value, key string, isName bool) {
	keys := `\b` + regexp.QuoteMeta(key)
	switch {
	case credentialKey.MatchString(key):
		keys, s.guarded = keys+"|"+credentialWords, true
	case key == "" || isName || descriptiveKey.MatchString(key) || boolean.MatchString(value):
		keys = `[dD]ata\.` + regexp.QuoteMeta(key) // other things have the same key and value
	default:
		s.guarded = true
	}
	before := `(?:(?:` + keys + `)` + afterKey + `|--[\w-]*(?:` + keys + `) )`
	all.weak = append(all.weak, keyed{
		s, value, regexp.MustCompile(`(?:` + keys + `)$`),
		regexp.MustCompile(before + `(` + regexp.QuoteMeta(strings.ToValidUTF8(value, "")) + `)(?:[^\w./-]|\.(?:\s|$)|$)`),
	})
}

func (all *Secrets) addForm(f form) {
	if len(f.text) < anchor || isCommon(f.text) {
		return
	}
	f.word = len(f.text) == anchor || !f.partial && plainWord.MatchString(f.text)
	first := [anchor]byte([]byte(f.text[:anchor]))
	if !slices.ContainsFunc(all.forms[first], func(other form) bool { return other.text == f.text }) {
		all.forms[first] = append(all.forms[first], f)
	}
}

// spell lists the ways in which a program, or a message, may write a value.
func (all *Secrets) spell(s *secret, plain string) {
	s.spelt = true
	unquoted := func(text string) string { return text[1 : len(text)-1] }
	inJSON, _ := json.Marshal(plain) // text always marshals
	inGo := unquoted(strconv.Quote(plain))
	for _, text := range []string{
		plain, unquoted(string(inJSON)), inGo, unquoted(strconv.Quote(inGo)),
		strings.ReplaceAll(plain, "'", "''"), strings.ReplaceAll(plain, "'", `'\''`), strings.ReplaceAll(plain, "'", `'"'"'`),
		strings.Join(strings.Fields(plain), " "), url.QueryEscape(plain), url.PathEscape(plain), hex.EncodeToString([]byte(plain)), regexp.QuoteMeta(plain),
	} {
		all.addForm(form{secret: s, text: text})
	}
	all.addForm(form{secret: s, text: base64.StdEncoding.EncodeToString([]byte(plain)), encoded: true})
	// Within a longer text, base64 spells a value in one of three ways. The letters at its ends depend on the neighbours.
	for shift := 0; shift < 3 && len(plain) >= minLine; shift++ {
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
			text := encoding.EncodeToString(append(make([]byte, shift), plain...))
			all.addForm(form{secret: s, text: text[(shift*8+5)/6 : (shift+len(plain))*8/6], partial: true})
		}
	}

	for _, match := range innerCredential.FindAllStringSubmatch(plain, -1) {
		all.add(place{key: cmp.Or(match[1], "password")}, match[2])
	}
	// Each line is a secret of its own, as logs and block scalars show them one by one.
	if strings.Contains(plain, "\n") {
		for line := range strings.Lines(plain) {
			if line = strings.TrimSpace(line); len(line) >= minLine && !frame.MatchString(line) && !all.names.isFamiliar(line, false) {
				all.add(place{}, line).fixed = true
			}
		}
	}
}

// frame fits the lines that every file of some sort has.
var frame = regexp.MustCompile(`^(-----(BEGIN|END) .*|(apiVersion|kind): .*|[\w-]+:)$`)
