package tryout

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/advice"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/scaffold"
)

const (
	// mostMends bounds the rounds of them, as a controller may miss one kind at each start.
	mostMends = 8
	// restless is the real time that a sample has to come to rest.
	restless = scenario.Duration(20 * time.Second)
	// runNamespace is the variable for it in a config.
	runNamespace = "${NAMESPACE}"
)

// runMending runs a sample, and again for as long as a run shows what the plan lacks.
func (b *bench) runMending(ctx context.Context, c *Choice, subject scaffold.Subject) outcome {
	o := b.runPlan(ctx, c.Plan, subject)
	for range mostMends {
		if o.obstacle == "" || o.run.History == nil || !c.addStandIns(o) && !c.makeRoom(o) && !b.leadToNamespace(ctx, c, o) {
			break
		}
		o = b.runPlan(ctx, c.Plan, subject)
	}
	return o
}

func (b *bench) runPlan(ctx context.Context, plan scaffold.Plan, subject scaffold.Subject) outcome {
	stub, err := b.load(plan)
	if err != nil {
		return judge(subject, runner.Job{}.Unmade(err))
	}
	return b.run(ctx, stub, subject)
}

// addStandIns gives the cluster the kinds of other projects that the controller did not find.
func (c *Choice) addStandIns(o outcome) (added bool) {
	for _, kind := range oracle.KindsNotFound(o.run.History, o.run.Logs) {
		if text := kind.GroupVersion().String() + "/" + kind.Kind; !slices.Contains(c.StandIns, text) {
			c.StandIns, added = append(slices.Clip(c.StandIns), text), true
			c.Mends = append(c.Mends, fmt.Sprintf("%s has a stand-in: the controller asked for it, and the manifests lack it.", kind.Kind))
		}
	}
	return added
}

func (o outcome) lackedRoom() bool {
	return o.run.History != nil && advice.ClusterText(advice.Roomier(scenario.Cluster{}, o.run.History)) != ""
}

// makeRoom gives the cluster the nodes that a sample's pods lacked.
func (c *Choice) makeRoom(o outcome) (changed bool) {
	before := c.Cluster
	c.nodes = advice.Roomier(c.nodes, o.run.History)
	c.Cluster = advice.ClusterText(c.nodes)
	if c.Cluster != before {
		c.Mends = lists.Add(c.Mends, "The config has `cluster`: a sample's pods fit no node of the default one.")
	}
	return c.Cluster != before
}

// leadToNamespace finds, for a controller that serves only its own namespace, the one variable or flag that says so.
func (b *bench) leadToNamespace(ctx context.Context, c *Choice, o outcome) bool {
	if !o.began() || o.seesSample() {
		return false
	}
	_, watched := oracle.WatchedElsewhere(o.run.History)
	for i, controller := range c.Controllers {
		manager := o.run.Source.Sample.Config.Install.Managers[controller.Name]
		own := cmp.Or(watched, manager.Namespace)
		for _, served := range c.namespacesToServe(own) {
			for setting, changed := range pointedAt(served, controller, manager.Env, manager.Args, own) {
				plan := c.Plan
				plan.Controllers = slices.Clone(plan.Controllers)
				plan.Controllers[i] = changed
				if next := b.runPlan(ctx, plan, o.Subject); next.seesSample() {
					c.Plan = plan
					c.Mends = append(c.Mends, fmt.Sprintf("%s has the run's namespace: the controller serves no other.", setting))
					return true
				}
			}
		}
	}
	return false
}

// namespacesToServe lists the values to try. A list goes first if some samples are written for the controller's own namespace.
func (c *Choice) namespacesToServe(own string) []string {
	if slices.ContainsFunc(c.Candidates, func(s scaffold.Subject) bool { return s.GetNamespace() == own }) {
		return []string{own + "," + runNamespace, runNamespace}
	}
	return []string{runNamespace}
}

func (o outcome) seesSample() bool {
	if o.run.History == nil || !o.began() {
		return false
	}
	resource, _ := oracle.WatchedElsewhere(o.run.History)
	return resource == "" && oracle.TookUp(o.run.History)
}

// pointedAt yields, for each variable and flag whose value is a namespace, its name and the controller with another value there.
func pointedAt(served string, c scaffold.Controller, env map[string]string, args []string, namespace string) iter.Seq2[string, scaffold.Controller] {
	return func(yield func(string, scaffold.Controller) bool) {
		for i, arg := range args {
			flag, value, hasValue := strings.Cut(arg, "=")
			if !hasValue && i+1 < len(args) {
				value = args[i+1]
			}
			changed := c
			changed.Args = append(slices.Clip(c.Args), flag+"="+served)
			if value == namespace && strings.HasPrefix(flag, "-") && !yield(flag, changed) {
				return
			}
		}
		// WATCH_NAMESPACE sorts after POD_NAMESPACE, and is the likelier.
		for _, name := range slices.Backward(slices.Sorted(maps.Keys(env))) {
			changed := c
			changed.Env = map[string]string{}
			maps.Copy(changed.Env, c.Env)
			changed.Env[name] = served
			if env[name] == namespace && !yield(name, changed) {
				return
			}
		}
	}
}
