package load

import (
	"errors"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/expr"
	"github.com/unsettle-k8s/unsettle/internal/suggest"
)

// A checker finds the mistakes that decoding cannot: those between keys, steps and files.
type checker struct {
	*expander
	s           *scenario.Scenario
	controllers []string
	fakes       map[string]fakeInfo
	// guess looks for names that are probably misspelt. It is off for a run's copy of a scenario,
	// and for a derived one, whose new names come from a history.
	guess bool
	// faultyLines has the places of the first so many mistakes, as indexed says.
	faultyLines sets.Set[line]
	indexed     int
	// appliedKinds has, in lower case, the names and plurals of applied kinds whose group the catalog lacks.
	appliedKinds sets.Set[string]
}

type line struct {
	file   string
	number int
}

const maxReplicas = 9

var (
	plainName   = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]*$`)
	releaseName = regexp.MustCompile(`^1\.\d+(\.\d+)?$`)
)

func newChecker(x *expander, s *scenario.Scenario) *checker {
	return &checker{expander: x, s: s, fakes: map[string]fakeInfo{}, faultyLines: sets.New[line](), appliedKinds: sets.New[string]()}
}

func (x *expander) check(s *scenario.Scenario, guess bool) {
	c := newChecker(x, s)
	c.guess = guess
	c.noteAppliedKinds()
	c.config(s.OwnConfig())
	c.settings(s.Settings)
	if len(s.Steps) == 0 && !c.faulty(s.Pos) {
		c.addf(s.Pos, "the scenario has no steps")
	}
	steps := stepChecker{checker: c, isFault: sets.New[string](), namespaces: createdNamespaces(s), doubted: sets.New[string]()}
	for i := range s.Steps {
		steps.step(&s.Steps[i])
	}
	names := c.invariants()
	if known := s.KnownFailure; known != nil {
		c.require(known.Pos, "knownFailure", "link")
		breakable := sets.List(names.Insert("assert", "state"))
		for _, name := range known.Invariants {
			c.known(known.Pos.Of("invariants"), "invariant", name, breakable)
		}
	}
}

// faulty reports whether decoding found a mistake on a key of the mapping at a
// position. What looks missing there is then probably just misspelt.
func (c *checker) faulty(at position) bool {
	for _, m := range c.mistakes[c.indexed:] {
		c.faultyLines.Insert(line{m.Pos.File, m.Pos.Line})
	}
	c.indexed = len(c.mistakes)
	return c.faultyLines.Has(line{at.File, at.Line}) ||
		slices.ContainsFunc(at.Pairs, func(p pair) bool { return c.faultyLines.Has(line{at.File, p.Key.Line}) })
}

// require reports each of the keys that is absent or empty.
func (c *checker) require(at position, what string, keys ...string) {
	if c.faulty(at) {
		return
	}
	for _, key := range keys {
		if !slices.ContainsFunc(at.Pairs, func(p pair) bool { return p.Key.Value == key && !isEmpty(p.Value) }) {
			c.addf(at, "%s needs `%s`", what, key)
		}
	}
}

// oneOf reports unless exactly one of the keys is written, and returns whether it is.
func (c *checker) oneOf(at position, what string, keys ...string) bool {
	written := lists.Keep(keys, func(key string) bool { return at.Has(key) })
	if len(written) > 1 {
		c.addf(at.Of(written[1]), "%s has both `%s` and `%s`; it takes only one", what, written[0], written[1])
	} else if len(written) == 0 && !c.faulty(at) {
		c.addf(at, "%s needs one of %s", what, strings.Join(keys, ", "))
	}
	return len(written) == 1
}

// onlyIf reports a key that is written where it has no effect.
func (c *checker) onlyIf(ok bool, at position, key, condition string) {
	if !ok && at.Has(key) {
		c.addf(at.Of(key), "`%s` goes only with %s", key, condition)
	}
}

// known reports a name that is given but is not among the names.
func (c *checker) known(at position, what, name string, names []string) {
	if name != "" && !slices.Contains(names, name) {
		c.addf(at, "unknown %s %q%s", what, name, suggest.Hint(name, names))
	}
}

func (c *checker) newName(at position, what, name string, taken []string) {
	if c.require(at, "a "+what, "name"); at.Has("name") && !plainName.MatchString(name) {
		c.addf(at.Of("name"), "a %s's name has only letters, digits, - and _, not %q", what, name)
	} else if name != "" && slices.Contains(taken, name) {
		c.addf(at.Of("name"), "another %s is already named %q", what, name)
	}
}

func (c *checker) config(config *scenario.Config) {
	config.Kubernetes = strings.TrimPrefix(config.Kubernetes, "v")
	if config.Kubernetes != "" && !releaseName.MatchString(config.Kubernetes) {
		c.addf(config.Pos.Of("kubernetes"), "want a release such as 1.34.3, not %q", config.Kubernetes)
	}
	release, _ := version.ParseGeneric(config.Kubernetes)
	for _, object := range config.Install.Objects {
		if object.GetAPIVersion() == "apiextensions.k8s.io/v1beta1" && (release == nil || release.Minor() > 21) {
			c.addf(config.Pos.Of("manifests"), "CRD %s: it is in %s, which Kubernetes removed in 1.22; convert it to v1, or set `kubernetes: 1.21`", object.GetName(), object.GetAPIVersion())
		}
	}
	for _, sample := range config.Samples {
		c.mustExist(sample)
	}
	for _, entry := range config.Accept {
		c.require(entry.Pos, "an entry under accept", "cause", "reason")
	}
	if len(config.Controllers) == 0 && !c.faulty(config.Pos) {
		c.addf(config.Pos, "the config has no controllers")
	}
	for _, controller := range config.Controllers {
		c.newName(controller.Pos, "controller", controller.Name, c.controllers)
		c.controllers = append(c.controllers, controller.Name)
		if !controller.External && !slices.Contains(c.files.options.InProcess, controller.Name) {
			c.program(controller.Program, "a controller")
		}
		c.onlyIf(!controller.External, controller.Pos, "replicas", "a controller that is not external")
		if controller.Pos.Has("replicas") && (controller.Replicas < 1 || controller.Replicas > maxReplicas) {
			c.addf(controller.Pos.Of("replicas"), "want from 1 to %d replicas", maxReplicas)
		}
	}
}

func (c *checker) mustExist(path scenario.Path) {
	if _, err := os.Stat(path.Abs); err != nil && path.Abs != "" {
		c.addf(path.Pos, "cannot read %s: %v%s", scenario.Display(path.Abs), cause(err), fileHint(path.Abs, err))
	}
}

func (c *checker) runnable(at position, command scenario.Command) {
	if _, err := exec.LookPath(command[0]); err != nil {
		c.addf(at.Of("command"), "cannot run %s: %v", scenario.Display(command[0]), cause(errors.Unwrap(err)))
	}
}

func (c *checker) program(p scenario.Program, what string) {
	c.oneOf(p.Pos, what, "command", "build")
	c.onlyIf(p.Pos.Has("build"), p.Pos, "race", "`build`")
	c.onlyIf(p.Pos.Has("build"), p.Pos, "buildFlags", "`build`")
	for _, target := range slices.Sorted(maps.Keys(p.Files)) {
		c.mustExist(p.Files[target])
	}
	if len(p.Command) > 0 {
		c.runnable(p.Pos, p.Command)
	} else if _, err := os.Stat(p.Build.Abs); err != nil && p.Build.Abs != "" {
		c.addf(p.Build.Pos, "cannot build %s: %v", scenario.Display(p.Build.Abs), cause(err))
	}
}

func (c *checker) injection(i scenario.Injection) {
	containers := slices.Concat(i.InitContainers, i.Containers)
	for _, container := range containers {
		if container.Name == "" || container.Image == "" {
			c.addf(i.Pos, "each container needs `name` and `image`")
		}
	}
	if i.Kind == "" && i.Merge == nil {
		if len(containers) == 0 && !c.faulty(i.Pos) {
			c.addf(i.Pos, "admission needs `initContainers` or `containers`, or else `kind` and `merge`")
		}
		return
	}
	c.require(i.Pos, "admission", "kind", "merge")
	switch kind, known := c.s.Kinds.Find(i.Kind); {
	case len(containers) > 0 || i.Pod != nil:
		c.addf(i.Pos, "`kind` and `merge` need an item of admission to themselves")
	case i.Kind == "":
	case !known:
		c.addf(i.Pos.Of("kind"), "admission needs a kind of Kubernetes' or of the manifests, and %s is none", i.Kind)
	default:
		c.fields(site{file: i.Pos.File, node: i.Pos.Value("merge"), path: kind.Name, schema: kind.Schema}, i.Merge, everyField)
	}
}

func (c *checker) settings(settings scenario.Settings) {
	c.kubelet(settings.Kubelet)
	c.cluster(settings.Cluster)
	for _, injection := range settings.Admission {
		c.injection(injection)
	}
	for _, fake := range settings.Fakes {
		c.newName(fake.Pos, "fake", fake.Name, c.fakeNames())
		c.fakes[fake.Name] = checkFake(c, fake)
	}
	for name, at := range c.used {
		if fake, ok := strings.CutPrefix(name, "FAKE_"); ok && !slices.Contains(c.fakeNames(), fake) {
			c.known(at, "fake", strings.TrimSuffix(fake, scenario.PortSuffix), c.fakeNames())
		}
	}
}

func (c *checker) fakeNames() []string { return slices.Sorted(maps.Keys(c.fakes)) }

func (c *checker) kubelet(k *scenario.Kubelet) {
	if k.Pos.File != "" {
		c.require(k.Pos, "kubelet", "pace")
	}
	c.onlyIf(k.Pace == scenario.Timed, k.Pos, "every", "`pace: timed`")
}

// invariants returns their names, with those of the built-in ones.
func (c *checker) invariants() sets.Set[string] {
	names := sets.New(scenario.BuiltIn("").Choices()...)
	for _, check := range c.s.Checks {
		names.Insert(string(check))
	}
	for i, invariant := range c.s.Invariants {
		if invariant.Name != "" && names.Has(invariant.Name) {
			c.addf(invariant.Pos, "another invariant is already named %q", invariant.Name)
		}
		names.Insert(invariant.Name)
		c.invariant(&c.s.Invariants[i])
	}
	return names
}

func (c *checker) invariant(i *scenario.Invariant) {
	c.require(i.Pos, "an invariant", "name")
	c.oneOf(i.Pos, "an invariant", "always", "eventually", "never", "followedBy")
	c.onlyIf(i.Never != nil || i.FollowedBy != nil, i.Pos, "after", "`never` or `followedBy`")
	c.onlyIf(i.After != nil, i.Pos, "followedBy", "`after`")
	scope := c.scope()
	if i.Each != "" {
		c.kindName(i.Pos.Of("each"), "kind", i.Each)
		kind, _ := c.s.Kinds.Find(i.Each)
		scope["self"], scope["oldSelf"] = kind.Schema, kind.Schema
	}
	for _, e := range []*scenario.Expr{i.When, i.Always, i.Eventually} {
		c.expr(e, scope)
	}
	if i.After != nil {
		scope["trigger"] = c.requestMatch(i.After, scope)
	}
	for _, m := range []*scenario.Match{i.Never, i.FollowedBy} {
		if m != nil {
			c.requestMatch(m, scope)
			matchChecker{c, m}.possible(i.After)
		}
	}
}

// scope has what every expression can see.
func (c *checker) scope() expr.Scope {
	fakes := &kinds.Schema{Fields: map[string]*kinds.Schema{}}
	for name, info := range c.fakes {
		fakes.Fields[name] = info.shape
	}
	return expr.Scope{"fakes": fakes}
}

func (c *checker) expr(e *scenario.Expr, scope expr.Scope) {
	if e == nil || e.Program == nil {
		return
	}
	for _, name := range e.Kinds() {
		c.kindName(e.Pos, "kind", name)
	}
	for _, mistake := range e.Mistakes(scope, c.s.Kinds) {
		c.addf(e.Pos, "%s", mistake)
	}
}
