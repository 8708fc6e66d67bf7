package scenario

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// A Base is another release of a config's controllers and manifests. A scenario that has one starts on it.
type Base struct {
	Pos Position `json:"-"`
	// Ref is a commit of the repository that the config is in. Config is the base's own, in place of that.
	Ref    string `json:"ref"`
	Config Path   `json:"config"`
	// Binary takes the place of the program that the base's config names.
	Binary Path `json:"binary"`
}

func (*Base) Shorthand() string { return "ref" }

// String names it to a reader.
func (b *Base) String() string {
	const shortCommit = 12
	if b.Ref != "" {
		return b.Ref[:min(len(b.Ref), shortCommit)]
	}
	return Display(cmp.Or(b.Config.Abs, b.Binary.Abs))
}

// A Rollback puts the base in again.
type Rollback struct{}

func (*Rollback) describe() string { return "roll back to the base" }

// HasProgram reports whether it names one. Otherwise it goes from the base to the config's own controllers and manifests.
func (u *Upgrade) HasProgram() bool { return len(u.Command) > 0 || u.Build.Abs != "" }

// Switches reports whether the step puts in another release.
func (s *Step) Switches() bool { return s.Upgrade != nil || s.Rollback != nil }

// Switches reports whether one of the steps does.
func (s *Scenario) Switches() bool {
	return slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Switches() })
}

// OwnConfig is the config as it is written, whether or not the scenario starts on a base.
func (s *Scenario) OwnConfig() *Config { return cmp.Or(s.Own, s.Config) }

// ConfigAfter has the controllers and the manifests that are in place after some of the steps.
func (s *Scenario) ConfigAfter(steps []Step) *Config {
	for _, step := range slices.Backward(steps) {
		switch {
		case step.Rollback != nil:
			return s.Config
		case step.Upgrade != nil && !step.Upgrade.HasProgram():
			return s.OwnConfig()
		}
	}
	return s.Config
}

// WhyNoUpgrade says why a scenario cannot go from its base to its own config, or is "".
func (s *Scenario) WhyNoUpgrade() string {
	processes := func(config *Config) []string {
		return lists.Map(config.Controllers, func(c Controller) string { return fmt.Sprint(max(1, c.Replicas), " of ", c.Name) })
	}
	if theirs, own := processes(s.Config), processes(s.OwnConfig()); !slices.Equal(theirs, own) {
		return fmt.Sprintf("that needs the same controllers and replicas in both releases, but the base has %s, and the config %s", strings.Join(theirs, " and "), strings.Join(own, " and "))
	}
	return ""
}
