package scenario

import (
	"maps"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// A Check is a rule that holds for a sound controller whatever it is for. A scenario lists those that it is judged by.
type Check string

// The checks.
const (
	FollowsSpec           Check = "follows-spec"
	RestoresChildren      Check = "restores-children"
	OrderFree             Check = "order-free"
	NeighboursApart       Check = "neighbours-apart"
	StartsAfresh          Check = "starts-afresh"
	LeavesNothing         Check = "leaves-nothing"
	RestartChangesNothing Check = "restart-changes-nothing"
	IdleChangesNothing    Check = "idle-changes-nothing"
	Deterministic         Check = "deterministic"
	TellsTheUser          Check = "tells-the-user"
	StatusIsTrue          Check = "status-is-true"
	SparesTheHealthy      Check = "spares-the-healthy"
	PodsAreCurrent        Check = "pods-are-current"
	SharesChildren        Check = "shares-children"
	UsesItsFields         Check = "uses-its-fields"
	ServesAll             Check = "serves-all"
	Scales                Check = "scales"
	BecomesHealthy        Check = "becomes-healthy"
	SurvivesUpgrade       Check = "survives-upgrade"
)

// Choices lists the values.
func (Check) Choices() []string {
	return lists.Strings(slices.Sorted(maps.Keys(rules))...)
}

var rules = map[Check]string{
	FollowsSpec:           "An object that was changed ends up like a new one with the same spec, or its status says why not.",
	RestoresChildren:      "A child that was deleted is created again, or its owner reports the loss.",
	OrderFree:             "When something that an object needs comes late, changes or fails for a while, the object ends up as if all had been in place from the start.",
	NeighboursApart:       "A second object of a kind gets children of its own, and leaves those of the first alone.",
	StartsAfresh:          "An object that was deleted and created again ends up like one that was created for the first time.",
	LeavesNothing:         "Deleting an object removes all that the controller made for it. Only volume claims and Secrets may be kept.",
	RestartChangesNothing: "Restarting a controller that has nothing to do changes no child, and replaces no pod.",
	IdleChangesNothing:    "Time alone changes no child, and replaces no pod, unless something asks for that.",
	Deterministic:         "The same input does not make the controller rewrite a child again and again.",
	TellsTheUser:          "When a child is refused or the pods keep failing, the object's status or an event says so.",
	StatusIsTrue:          "While the new pods of a rollout are not ready, the status shows that the change is not complete.",
	SparesTheHealthy:      "A volume claim or a ready pod is not deleted only to be replaced by an identical one.",
	PodsAreCurrent:        "When the controller changes what a pod reads only at its start, the pod is restarted, or the status says that it must be.",
	SharesChildren:        "The controller leaves alone what an autoscaler sets, and lives with what an admission webhook adds.",
	UsesItsFields:         "A field of the spec has an effect, as those beside it do.",
	ServesAll:             "An object whose pods do not start does not hold up another.",
	Scales:                "Requests at rest grow no faster than the number of objects.",
	BecomesHealthy:        "The controller takes the object up, and it becomes healthy.",
	SurvivesUpgrade:       "An upgrade deletes no workload and no claim, and leaves each stored object valid, whole and healthy.",
}

// Rule says in a sentence what the check expects.
func (c Check) Rule() string { return rules[c] }

var builtInRules = map[BuiltIn]string{
	ConditionsValid:   "The conditions that the controller writes are ones that its CRD allows.",
	NoCrash:           "The controller neither panics nor exits.",
	Settles:           "The controller comes to rest when nothing changes.",
	NoStuckWrite:      "The controller does not go on sending a write that the server refuses.",
	DeletionCompletes: "An object that was deleted goes, with all that it owns.",
	NoForbidden:       "The controller's roles allow all that it does.",
	NoRace:            "The controller has no data race.",
	SingleLeader:      "Only the replica that holds the lease writes.",
}

// Rule says in a sentence what the invariant expects.
func (b BuiltIn) Rule() string { return builtInRules[b] }
