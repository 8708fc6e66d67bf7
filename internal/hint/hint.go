// Package hint has every guess at what a controller's words mean, since no standard fixes them.
//
// A hint may order the search, turn a finding into a note, or make a hunt inconclusive. It never makes a finding.
package hint

import "regexp"

// What a status says.
var (
	// Readiness fits the condition, or the flag, that says whether an object works.
	Readiness = words(`^(ready|available|healthy)$`)
	// Availability fits a claim that something serves, and Completion one that all is as the spec says.
	Availability = words(`available`)
	Completion   = words(`\[\w*(ready|reconcil|synced|up.?to.?date|complete)\w*\]|(phase|state) `)
	// Replacing fits a text, or a value of the spec, that is about making pods or volumes again.
	Replacing = words(`re-?creat|restart\w* (all|group|cluster)|replac|re-?(init|build|clon)|fail.?over`)
	// BadIfTrue fits a condition that tells of trouble when it holds.
	BadIfTrue = regexp.MustCompile(`(Not[A-Z]\w*|Degraded|Failed|Failure|Error|Stalled)$`)
	// Phase fits the field that sums a status up, and BadPhase its values that are not yet, or no longer, good.
	Phase    = words(`(phase|stage|state|status|health)$`)
	BadPhase = words(`error|fail|invalid|degraded|pending|waiting|creating|provisioning|initiali[sz](ing|ation)|not ?ready|unhealthy|unknown`)
	// Failure fits a text that tells of one.
	Failure = words(`error|fail|invalid|refus|reject|denied|forbidden|cannot|can't|could ?n.t|unable|must |too ?long|not ?found|missing|degraded|unsupported|backoff|crash`)
	// Reluctance fits a text that says why something is not done, or not yet.
	Reluctance = words(`immutable|ignor|not (be )?(appl|support|chang|allow|updat)|requires?|defer|waiting|until|creat(e|ion)[ -]?(only|time)|only at|recreat|skip|retain`)
	// Lack fits a text that may name what a controller is missing.
	Lack = words(`\b(no|not|none|gone|still)\b`)
	// Final fits a text that says that the controller has given up.
	Final = words(`(^| )failed$|\[(failed|stalled)\]\.status True|terminal|permanent|not retry|giv(ing|en) up|gave up|timed? ?out|deadline ?exceeded`)
	// OfThePast fits a status field that records what has been, and so depends on the road that was taken.
	OfThePast = words(`(^|[^e])last|previous|prior|history|initial|first|original|total|attempt|retr(y|ies)|restartcount|restarts|revision|message|hash|checksum|generation`)
)

// What a spec, its schema or a setting asks for.
var (
	// CreateOnlyField and CreateOnlyText fit the path, and the description, of a field that counts only at creation.
	CreateOnlyField = regexp.MustCompile(`(^|\.)(initial|bootstrap|seed|restore|initdb|init[A-Z](?:ata|cript|ql|QL|b|B))`)
	CreateOnlyText  = words(`immutable|(can ?not|can't|may not|must not) be (changed|updated|modified)|creat(e|ion)[- ](only|time)|` +
		`only (\w+ ){0,4}(at|on|during|when|for) (\S+ ){0,4}(creat|first|initial|bootstrap|provision|new)|(at|on|during) (\w+ )?creation|first (created|start|boot)|` +
		`(chang|updat|edit)\w* (\S+ ){0,6}(no effect|ignored|not (appl|affect|propagat))|(set|read|used|applied|written) (only )?once|(next|after a) restart`)
	// Paused fits a path=value that holds changes back.
	Paused = words(`(^|\.)((paused?|suspend(ed)?|unmanaged|managementState|dryRun|frozen?|maintenance\w*|\w*(update|upgrade|rollout)(Policy|Strategy|Mode))=` +
		`(true|unmanaged|manual|never|none|ondelete|off|disabled)|managed=false)$`)
	// Timed fits what makes things happen by themselves.
	Timed = words(`schedule([^r]|$)|cron|(^|[^a-z])ttl|(?-i:TTL|Ttl)|expir|rotat|renew|refresh|cull|idle|retention|max_?age|lifetime|validity|duration`)
	// Election fits a setting that is about a lease, and not about the objects.
	Election = words(`leader|lease`)
	// Protecting fits a field that may keep an object from going.
	Protecting = words(`protect|prevent|delet|retain|terminat`)
	// Keeping fits a path=value that may ask for something to outlive its object.
	Keeping = words(`retain|orphan|keep|preserve|abandon|(delet(e|ion)|reclaim|cleanup|clean|termination|management)Polic|(prune|cleanup|purge|delete\w*)=false`)
	// Naming fits a field that says what something is to be called, and NodePort one that only one object can have.
	Naming   = words(`(name|id|prefix|key|secret|configmap|target|namespace)$`)
	NodePort = words(`(node|host)Port$`)
	// NeededOnce fits the name of a child that has done its work.
	NeededOnce = words(`(^|[-.])(init|initial|bootstrap|once|seed|setup|migrat\w+|one-?(off|time|shot)|join-token)($|[-.])`)
)

func words(pattern string) *regexp.Regexp { return regexp.MustCompile(`(?i)` + pattern) }
