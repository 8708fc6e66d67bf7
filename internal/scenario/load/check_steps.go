package load

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/suggest"
)

var stepKeys = scenario.StepKeys()

// A stepChecker takes a scenario's steps in order.
type stepChecker struct {
	*checker
	// faults has the names of those injected so far, in order and as a set.
	faults  []string
	isFault sets.Set[string]
	// namespaces are those that the manifests or the steps create; doubted ones have had a notice.
	namespaces, doubted sets.Set[string]
}

func (c *stepChecker) step(s *scenario.Step) {
	if !c.oneOf(s.Pos, "a step", stepKeys...) {
		return
	}
	c.onlyIf(s.Writes(), s.Pos, "refused", "a write, such as apply, patch or delete")
	c.onlyIf(s.Writes() && s.Refused == nil, s.Pos, "mayBeRefused", "a write, such as apply, patch or delete, and no `refused`")
	switch {
	case s.Apply != nil:
		c.apply(*s.Apply, s.Refused != nil)
	case s.Patch != nil:
		c.patch(s.Patch, s.Refused != nil)
	case s.Delete != nil:
		c.require(s.Delete.Pos, "delete", "kind", "name")
		c.ref(s.Delete.Ref, s.Refused != nil)
	case s.Scale != nil:
		c.require(s.Scale.Pos, "scale", "kind", "name")
		c.ref(s.Scale.Ref, s.Refused != nil)
		if (s.Scale.Replicas == nil || *s.Scale.Replicas < 0) && !c.faulty(s.Scale.Pos) {
			c.addf(s.Scale.Pos, "scale needs `replicas`, of 0 or more")
		}
	case s.RolloutRestart != nil:
		c.rolloutRestart(s.RolloutRestart, s.Refused != nil)
	case s.Assert != nil:
		c.assert(s.Assert)
	case s.Inject != nil:
		c.fault(s.Inject)
	case s.Pos.Has("heal"):
		c.require(s.Pos, "the step", "heal")
		c.injected(s.Pos.Of("heal"), s.Heal)
	case s.Await != nil:
		c.await(s.Await)
	case s.Controller != nil:
		c.require(s.Controller.Pos, "controller", "do")
		c.known(s.Controller.Pos.Of("name"), "controller", s.Controller.Name, c.controllers)
		c.replica(s.Controller.Pos, s.Controller.Name, s.Controller.Replica)
	case s.Upgrade != nil && (c.s.StartsOn == nil || len(s.Upgrade.Pos.Pairs) > 0):
		c.upgrade(s.Upgrade)
	case s.Switches():
		c.release(s)
	case s.Connect != nil:
		c.require(s.Connect.Pos, "connect", "service")
	case s.Chaos != nil:
		c.rehome(s.Chaos.Objects)
		c.chaos(s.Chaos)
	case s.Node != nil:
		c.node(s.Node)
	case s.Evict != nil:
		c.require(s.Evict.Pos, "evict", "pod")
	case s.Kubelet != nil:
		c.kubelet(s.Kubelet)
	case s.Fake != nil:
		c.fakeChange(s.Fake)
	case time.Duration(s.Advance) > scenario.LongestAdvance:
		c.addf(s.Pos.Of("advance"), "advance can be at most a year (%.0fh)", scenario.LongestAdvance.Hours())
	}
}

func (c *stepChecker) upgrade(u *scenario.Upgrade) {
	c.program(u.Program, "upgrade")
	c.known(u.Pos.Of("name"), "controller", u.Name, c.controllers)
	if len(c.controllers) > 1 {
		c.require(u.Pos, "with several controllers, upgrade", "name")
	}
}

// release checks a step that goes from the base to the config's own release, or back.
func (c *stepChecker) release(s *scenario.Step) {
	if c.s.StartsOn == nil {
		c.addf(s.Pos, "rollback needs a scenario with a `base`")
	} else if why := c.s.WhyNoUpgrade(); why != "" {
		c.addf(s.Pos, "%s: %s", s.Key(), why)
	}
}

// replica reports a replica that the named controller, or for "" every one, lacks.
func (c *checker) replica(at position, name string, replica int) {
	if at.Has("replica") && !slices.ContainsFunc(c.s.Config.Controllers, func(have scenario.Controller) bool {
		return scenario.Glob(name, have.Name) && have.Replicas > 1 && replica >= 1 && replica <= have.Replicas
	}) {
		c.addf(at.Of("replica"), "there is no replica %d; they count from 1, and the config's `replicas` must be 2 or more", replica)
	}
}

// maxHintedFaults keeps thousands of wrong names from being compared with thousands of faults.
const maxHintedFaults = 50

func (c *stepChecker) injected(at position, name string) {
	if name != "" && !c.isFault.Has(name) {
		recent := c.faults[max(0, len(c.faults)-maxHintedFaults):]
		c.addf(at, "no earlier step injects a fault named %q%s", name, suggest.Hint(name, recent))
	}
}

func (c *stepChecker) assert(a *scenario.Assert) {
	c.oneOf(a.Pos, "assert", "expr", "resource")
	c.expr(a.Expr, c.scope())
	if a.Resource == nil {
		return
	}
	c.rehome(*a.Resource)
	for _, object := range *a.Resource {
		name := object.GetKind()
		if object.GetAPIVersion() == "" {
			c.kindName(object.Pos.Of("kind"), "kind", name)
		} else {
			c.objectKind(object)
			name += "." + object.GroupVersionKind().Group
		}
		if kind, ok := c.s.Kinds.Find(name); ok {
			c.fields(site{file: object.Pos.File, node: mapping(object.Pos.Pairs), path: kind.Name, schema: kind.Schema}, object.Object, everyField)
		}
	}
}

func (c *stepChecker) apply(objects scenario.Objects, refused bool) {
	c.checkWritable(objects)
	c.rehome(objects)
	if refused {
		return
	}
	for _, object := range objects {
		spellKind(object, c.s.Kinds)
		c.objectKind(object)
		c.objectFields(object)
		c.namespace(object.Pos.Of("metadata"), object.GetNamespace())
	}
}

func (c *stepChecker) patch(p *scenario.Patch, refused bool) {
	c.require(p.Pos, "patch", "kind", "name", "merge")
	c.known(p.Pos.Of("subresource"), "subresource", p.Subresource, subresources)
	c.ref(p.Ref, refused)
	if kind, ok := c.s.Kinds.Find(p.Kind); ok && !refused && p.Subresource != "scale" {
		c.fields(site{file: p.Pos.File, node: p.Pos.Value("merge"), path: kind.Name, schema: kind.Schema}, p.Merge, everyField)
	}
}

func (c *stepChecker) rolloutRestart(r *scenario.RolloutRestart, refused bool) {
	c.require(r.Pos, "rolloutRestart", "kind", "name")
	c.ref(r.Ref, refused)
	if kind, ok := c.s.Kinds.Find(r.Kind); ok && (kind.Group != "apps" || !slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, kind.Name)) {
		c.addf(r.Pos.Of("kind"), "rolloutRestart is for a Deployment, a StatefulSet or a DaemonSet, and not for a %s", kind.Name)
	}
}

func (c *stepChecker) ref(r scenario.Ref, refused bool) {
	if !refused {
		c.kindName(r.Pos.Of("kind"), "kind", r.Kind)
		c.namespace(r.Pos.Of("namespace"), r.Namespace)
	}
}

func (c *stepChecker) await(a *scenario.Await) {
	matchKeys := a.Pos.KeysBut("fault", "times", "within", "ended")
	c.onlyIf(a.Fault != "", a.Pos, "ended", "`fault`")
	switch {
	case a.Fault == "" && len(matchKeys) == 0:
		c.addf(a.Pos, "await needs the name of a fault, or a match")
	case a.Fault == "":
		c.requestMatch(&a.Match, c.scope())
	case len(matchKeys) > 0:
		c.oneOf(a.Pos, "await", "fault", matchKeys[0])
	default:
		c.injected(a.Pos, a.Fault)
	}
}

func (c *stepChecker) chaos(step *scenario.Chaos) {
	c.checkWritable(step.Objects)
	for _, object := range step.Objects {
		c.newFault(object.Pos, object.GetName())
		if object.GetName() == "" && object.GetGenerateName() != "" {
			c.addf(object.Pos, "an experiment needs metadata.name, which `heal` and the history call it by")
		}
		if c.files.options.Chaos == nil {
			c.addf(object.Pos, "only the unsettle command runs chaos steps, so that its Go API need not link Chaos Mesh")
			continue
		}
		experiment, err := c.files.options.Chaos(object.Unstructured, c.fakeNames())
		if err != nil {
			c.addf(object.Pos, "%v", err)
		}
		experiment.Object = object
		step.Experiments = append(step.Experiments, experiment)
	}
}
