// Package redact keeps Secret values, tokens and credentials out of what is shown or saved.
// It works on copies, so that a run is judged on the true values.
package redact

import (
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
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// Secrets are the values to hide in one run.
type Secrets struct {
	byValue map[string]*secret
	// forms has the ways in which the values may be spelt, by their first bytes.
	forms map[[anchor]byte][]form
	// weak values say too little by themselves, and are hidden only after their key.
	weak []keyed
	// public has the names of things, which a Secret does not make secret by repeating them.
	public map[string]bool
}

// A secret has a number, so that a report still shows which values are equal.
type secret struct {
	number int
	// fixed is set if no other value could take its place in a scenario.
	fixed bool
	keys  []string
}

type form struct {
	*secret
	text string
	// encoded is set for base64. word is set for a form that also occurs inside other words.
	encoded, word bool
}

type keyed struct {
	*secret
	pattern *regexp.Regexp
}

const (
	anchor = 4
	// minLine is the shortest line of a longer value that is hidden when it stands alone.
	minLine = 8
)

var (
	plainWord      = regexp.MustCompile(`^([A-Za-z]{1,11}|\d+)$`)
	commonWord     = regexp.MustCompile(`^(?i:true|false|null|none|\d{1,5})$`)
	credentialName = regexp.MustCompile(`(?i)(password|passwd|token|secret|api_?key)$`)
	// innerCredential finds the part that matters in a value that is a URL or a whole file.
	innerCredential = regexp.MustCompile(`(?i)(?:(?:password|passwd|secret|token|auth|key)["']?\s*[:=]\s*["']?|://[^/:@\s]+:)([^\s"',;&@}]{4,})`)
)

// In gathers the secrets of a scenario and of its history. Either may be nil.
func In(s *scenario.Scenario, h *history.History) *Secrets {
	all := &Secrets{byValue: map[string]*secret{}, forms: map[[anchor]byte][]form{}, public: map[string]bool{}}
	all.namesIn(h)
	if s != nil {
		all.inScenario(s)
	}
	return all.With(h)
}

// With adds the secrets of another run, and returns all.
func (all *Secrets) With(h *history.History) *Secrets {
	if all.namesIn(h); h != nil {
		for _, e := range h.Entries {
			visitEntry(e, all.learn)
		}
	}
	return all
}

func (all *Secrets) namesIn(h *history.History) {
	if h == nil {
		return
	}
	all.public[h.Namespace] = true
	for _, e := range h.Entries {
		if r := e.Revision; r != nil {
			all.public[r.Object.GetName()], all.public[r.Object.GetNamespace()], all.public[r.Object.GetKind()] = true, true, true
		} else if r := e.Request; r != nil {
			all.public[r.Name], all.public[r.Controller], all.public[r.Fake] = true, true, true
		}
	}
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
		all.public[object.GetName()], all.public[object.GetKind()] = true, true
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
	if s.Config.Install != nil {
		for _, object := range s.Config.Install.Objects {
			visit(object.Object, place{}, onlySecrets(fixed))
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
}

func (all *Secrets) learn(at place, value string) string {
	if at.secret {
		all.add(at, value)
	}
	return value
}

func onlySecrets(do visitor) visitor {
	return func(at place, value string) string {
		if at.secret {
			return do(at, value)
		}
		return value
	}
}

// add returns nil for an empty value.
func (all *Secrets) add(at place, value string) *secret {
	if value = at.decode(value); value == "" {
		return nil
	}
	s := all.byValue[value]
	if s == nil {
		s = &secret{number: len(all.byValue) + 1, fixed: strings.ContainsAny(strings.TrimSpace(value), "\n{") || strings.Contains(value, "://")}
		all.byValue[value] = s
		all.spell(s, value)
	}
	if plain := strings.TrimSpace(value); !slices.Contains(s.keys, at.key) && plain != "" && all.isWeak(plain, at.key) {
		s.keys = append(s.keys, at.key)
		quoted := regexp.QuoteMeta(strings.ToValidUTF8(plain, ""))
		all.weak = append(all.weak, keyed{s, regexp.MustCompile(`\b` + regexp.QuoteMeta(at.key) + `\\?["']?(?:\s*[:=]+\s*| is )\\?["']?(` + quoted + `)(?:[^\w./-]|$)`)})
	}
	return s
}

func (all *Secrets) isWeak(value, key string) bool {
	return len(value) < anchor || value == key || all.public[value] || commonWord.MatchString(value) || value == "password"
}

// spell lists the ways in which a program, or a message, may write a value.
func (all *Secrets) spell(s *secret, value string) {
	add := func(text string, encoded bool) {
		if !all.isWeak(text, "") {
			first := [anchor]byte([]byte(text[:anchor]))
			if !slices.ContainsFunc(all.forms[first], func(f form) bool { return f.text == text }) {
				all.forms[first] = append(all.forms[first], form{s, text, encoded, len(text) == anchor || plainWord.MatchString(text)})
			}
		}
	}
	add(base64.StdEncoding.EncodeToString([]byte(value)), true)
	add(fmt.Sprintf("%d", []byte(value)), false)
	plain := strings.TrimSpace(value)
	if !all.isWeak(plain, "") {
		inJSON, _ := json.Marshal(plain) // text always marshals
		inGo := strconv.Quote(plain)
		for _, text := range []string{
			plain, string(inJSON[1 : len(inJSON)-1]), inGo[1 : len(inGo)-1], strings.ReplaceAll(plain, "'", "''"), strings.ReplaceAll(plain, "'", `'\''`),
			strings.Join(strings.Fields(plain), " "), url.QueryEscape(plain), hex.EncodeToString([]byte(plain)),
		} {
			add(text, false)
		}
	}
	for _, match := range innerCredential.FindAllStringSubmatch(plain, -1) {
		all.add(place{key: "password"}, match[1])
	}
	// Each line is a secret of its own, as logs and block scalars show them one by one.
	if strings.Contains(plain, "\n") {
		for line := range strings.Lines(plain) {
			if line = strings.TrimSpace(line); len(line) >= minLine && !frame.MatchString(line) {
				all.add(place{}, line).fixed = true
			}
		}
	}
}

// frame fits the lines that every file of some sort has.
var frame = regexp.MustCompile(`^(-----(BEGIN|END) .*|(apiVersion|kind): .*|[\w-]+:)$`)
