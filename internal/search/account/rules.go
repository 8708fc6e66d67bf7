package account

import (
	"cmp"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// A rule has the words for a check or an invariant.
type rule struct {
	// outcome is for a violation that has none of its own, or only long ones.
	outcome oracle.Outcome
	// trigger is set where the rule itself says what it is, whatever the steps.
	trigger []string
	// expected states the rule, and matters what breaking it does to a user.
	expected, matters string
}

// needsNone is the trigger of an outcome that says all.
var needsNone = []string{""}

func harm(outcome, matters string) rule {
	return rule{outcome: oracle.Outcome{outcome}, matters: matters}
}

func (r rule) triggered(trigger ...string) rule {
	r.trigger = trigger
	return r
}

var rules = map[string]rule{
	string(scenario.FollowsSpec): harm("A change does not take effect",
		"The user's change is accepted but never carried out, so what runs is not what the spec says."),
	string(scenario.RestoresChildren): harm("A child is not restored",
		"One deletion or edit by a person or a tool leaves the object broken until somebody repairs it by hand."),
	string(scenario.OrderFree): harm("The object does not recover",
		"Clusters do not keep to an order, and things fail for a while. The object stays wrong after the cause has passed."),
	string(scenario.NeighboursApart): harm("Two objects get in each other's way",
		"A user who creates or deletes one object breaks another, which may be somebody else's."),
	string(scenario.StartsAfresh): harm("An object inherits stale state",
		"Deleting an object and creating it again is how users repair and restore things, and here it gives them a broken one."),
	string(scenario.LeavesNothing): harm("A child is left behind",
		"What is left keeps using resources, nothing will clean it up, and a later object of the same name may run into it."),
	string(scenario.RestartChangesNothing): harm("A child is rewritten",
		"A controller restarts at every upgrade, eviction and change of leader. Each time, this disturbs objects that nobody has touched.").
		triggered("when the controller restarts"),
	string(scenario.IdleChangesNothing): harm("A child is rewritten",
		"What runs on the child is disturbed at a moment that nobody chose, and nothing says why.").
		triggered("as time passes"),
	string(scenario.Deterministic): harm("A child is rewritten",
		"Each rewrite wakes all that watches the child, the controller included, and may restart pods. It need never stop.").
		triggered("again and again"),
	string(scenario.TellsTheUser): harm("A failure is not reported",
		"The object does not work, and kubectl describe gives its user no reason. They must search the pods or the controller's log."),
	string(scenario.StatusIsTrue): harm("The status hides a stuck rollout",
		"kubectl wait, GitOps tools and people take the change for done, though the new pods never started."),
	string(scenario.SparesTheHealthy): harm("A healthy pod or claim is deleted",
		"A replaced pod drops its connections, and a deleted claim loses its data. Nothing that happened called for that."),
	string(scenario.PodsAreCurrent): harm("Pods run on with old settings",
		"The change seems to be applied but is not. It takes effect at some later restart, when nobody expects it."),
	string(scenario.SharesChildren): harm("Controller fights another writer",
		"Autoscalers and admission webhooks are common. Where one runs, it and the controller work against each other."),
	string(scenario.UsesItsFields): harm("A field of the spec has no effect",
		"The API accepts the field, so users believe that it is in force.").triggered(needsNone...),
	string(scenario.ServesAll): harm("One object whose pods do not start holds up the others",
		"One user's broken object stops the controller for everybody.").triggered(needsNone...),
	string(scenario.Scales): harm("Idle API requests grow faster than the number of objects",
		"With many objects, the controller loads the API server and uses up its own rate limit while nothing changes.").triggered(needsNone...),
	string(scenario.BecomesHealthy): harm("The object never becomes healthy",
		"A user who applies this object gets nothing that works."),
	string(scenario.SurvivesUpgrade): harm("Existing objects are harmed",
		"It strikes every cluster that already has such an object, as soon as the new release is installed."),

	string(scenario.ConditionsValid): harm("Controller writes invalid conditions",
		"The API server refuses the whole write, so the status stays out of date and whatever waits on it goes on waiting."),
	string(scenario.NoCrash): harm("Controller crashes",
		"The work in hand is abandoned. If the process dies, no object is served until it is back, and the same input can crash it again."),
	string(scenario.NoRace): harm("Controller has a data race",
		"A data race can corrupt what the controller writes, or crash it, at random."),
	string(scenario.Settles): harm("Controller never comes to rest",
		"Each write loads the API server and wakes all that watches the object, for as long as the object exists."),
	string(scenario.NoStuckWrite): harm("Controller keeps repeating a refused write",
		"Trying again cannot help, so the write never happens, nor does whatever comes after it."),
	string(scenario.DeletionCompletes): harm("A deletion never completes",
		"kubectl delete hangs or leaves things behind, and so does deleting the namespace, until somebody cleans up by hand."),
	string(scenario.NoForbidden): harm("Controller lacks an RBAC permission",
		"With the roles that it ships with, the controller cannot do this in any cluster."),
	string(scenario.SingleLeader): harm("A replica writes without the lease",
		"Two replicas act on the same objects at once, and can undo or repeat each other's work."),

	oracle.State: {
		outcome: oracle.Outcome{"The cluster ends in the wrong state"}, expected: "Once a fault has passed, things end as they do with no fault.",
		matters: "Such faults are routine in a real cluster, and the controller does not repair the result.",
	},
	oracle.Assertion: {
		outcome: oracle.Outcome{"An expected state is never reached"}, expected: "What the steps wait for comes true.",
		matters: "A user or a script that waits for the same thing waits in vain.",
	},

	// The invariants that a hunt's moves bring along.
	"no-child-while-terminating": harm("Controller recreates a child",
		"The garbage collector and the controller undo each other's work, which can keep the object terminating."),
	"no-needless-write": harm("Controller writes a status that has not changed",
		"Each such write is a request that the API server need not have had.").triggered(needsNone...),
}

// harms say what a wrong state does, which its rule cannot know.
var harms = map[coverage.Harm]string{
	coverage.DataLoss:    "Data is lost.",
	coverage.Outage:      "What was running is interrupted.",
	coverage.Stuck:       "The user does not get what the spec asks for.",
	coverage.WrongStatus: "People and tools that read the status are misled.",
	coverage.Leak:        "What is left keeps using resources, and nothing will clean it up.",
	coverage.Cosmetic:    "Whatever relies on that field sees the wrong value.",
}

// ruleOf has words for the user's own invariants too.
func ruleOf(name string, s *scenario.Scenario) rule {
	r, known := rules[name]
	r.expected = cmp.Or(r.expected, scenario.Check(name).Rule(), scenario.BuiltIn(name).Rule(), "The invariant "+name+" holds.")
	subject := "Controller"
	for _, i := range s.Invariants {
		if i.Name != name {
			continue
		}
		r.expected = cmp.Or(i.Description, r.expected)
		if kind, ok := s.Kinds.Find(i.Each); ok && i.Never == nil && i.FollowedBy == nil {
			subject = kind.Name
		}
	}
	if !known {
		r.outcome = oracle.Outcome{subject + " breaks the rule " + name, subject + " breaks " + name}
		r.matters = "The scenario states that this must always hold. If the timeline shows the user breaking it, refuse that edit or loosen the rule."
	}
	return r
}
