package points

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
	"github.com/unsettle-k8s/unsettle/internal/state"
)

// An observation is what one reference run did during one move.
type observation struct {
	calls []call
	// changed has the watched resources that had events.
	changed []string
	// staleOK has the resources that a controller lists at any version.
	staleOK            []string
	podStarts, podEnds bool
	userRefused        bool
	// needsWebhook is set if a write of the user's cannot succeed while the controller is down.
	needsWebhook bool
	// busy is the time from the move's first step to its last change.
	busy time.Duration
}

// A call is a controller's write, or a call to a fake or a webhook, that was accepted.
type call struct {
	// Request names its resource as a match must.
	history.Request
	// name is the object's, as it reads in every run.
	name string
	// place and apart, in words and in CEL, tell it from namesakes in other namespaces, if it has any.
	place string
	apart []string
	// sets has the fields that the call changed, by which it can be told from others.
	sets []field
}

// observe cuts a reference run at the moves of its story.
func observe(s story.Story, h *history.History, noise state.Noise) []observation {
	names := state.Take(h, noise.Names...).Names
	_, places := s.Layout()
	changes := h.ChangesByVersion()
	seen := make([]observation, len(s.Moves))
	var watched, staleOK []string
	var began time.Duration
	var user *history.Request
	steps, k := 0, -1
	for e, world := range h.Replay() {
		if e.Step != nil {
			if steps < len(places) && places[steps].Move > k {
				k, began = places[steps].Move, e.At
			}
			steps++
		}
		if e.Watch != nil {
			watched = include(watched, e.Watch.Resource)
		}
		if r := e.Request; r != nil && r.AnyVersion {
			staleOK = include(staleOK, h.Kinds.Qualified(r.Resource, r.Group))
		}
		if k < 0 {
			continue
		}
		o := &seen[k]
		if r := e.Request; r != nil && (isPoint(r) || isWebhookPoint(r)) {
			c := call{Request: *r, name: names.Name(r.Name), sets: fieldsSet(r, changes[r.Answer.Version], names)}
			c.Resource = h.Kinds.Qualified(r.Resource, r.Group)
			o.calls = append(o.calls, c)
		}
		if r := e.Request; r != nil && r.Actor == history.User {
			user, o.userRefused = r, o.userRefused || r.Refused()
		}
		o.needsWebhook = o.needsWebhook || holdsUp(e, user)
		if r := e.Revision; r != nil && !r.Chatter() {
			o.busy, o.staleOK = e.At-began, staleOK
			if kind, _ := h.Kinds.ForObject(r.Object); slices.Contains(watched, kind.Resource) {
				o.changed = include(o.changed, h.Kinds.Qualified(kind.Resource, kind.Group))
			}
			if r.Object.GetKind() == "Pod" {
				o.podStarts = o.podStarts || (!r.Deleted && world.Previous(r.Object) == nil)
				o.podEnds = o.podEnds || (!r.Deleted && r.Object.GetDeletionTimestamp() != nil)
			}
		}
	}
	for k, o := range seen {
		// A step that expects one refusal would fail on another.
		seen[k].calls = slices.DeleteFunc(o.calls, func(c call) bool { return o.userRefused && c.Webhook != "" })
		tellApart(seen[k].calls, h.Namespace, names)
	}
	return seen
}

// holdsUp reports whether an entry is a call to a webhook without whose answer a write would fail.
func holdsUp(e history.Entry, write *history.Request) bool {
	r := e.Request
	if r == nil || r.Webhook == "" || r.FailsOpen || write == nil || write.Answer == nil {
		return false
	}
	return r.GroupResource() == write.GroupResource() && e.At < write.Answer.At
}

// tellApart leaves out namespaces with generated names, which no match can name.
func tellApart(calls []call, own string, names state.Names) {
	for i, c := range calls {
		if namespace := names.Name(c.Namespace); !strings.Contains(namespace, "*") && slices.ContainsFunc(calls, func(o call) bool {
			return o.Action() == c.Action() && o.name == c.name && o.Namespace != c.Namespace
		}) {
			if calls[i].apart = []string{"request.namespace == '" + strings.ReplaceAll(c.Namespace, own, "${NAMESPACE}") + "'"}; c.Namespace != own {
				calls[i].place = " in " + namespace
			}
		}
	}
}

// isPoint leaves out attempts that the server refused, which come and go with timing.
func isPoint(r *history.Request) bool {
	return r.Actor == history.Controller && r.Answer != nil && r.Fault == "" && !r.Chatter() && !r.DryRun &&
		(r.Op != "" || (r.Fake == "" && r.IsWrite() && r.Answer.Code < 300))
}

func include(set []string, item string) []string {
	if slices.Contains(set, item) {
		return set
	}
	return append(set, item)
}

// common returns what every list has, sorted.
func common[T any](lists []T, items func(T) []string) []string {
	shared := slices.Compact(slices.Sorted(slices.Values(items(lists[0]))))
	for _, list := range lists[1:] {
		others := items(list)
		shared = slices.DeleteFunc(shared, func(item string) bool { return !slices.Contains(others, item) })
	}
	return shared
}

// isWebhookPoint takes the calls that a webhook let pass, whoever's write they were for.
func isWebhookPoint(r *history.Request) bool {
	if r.Webhook == "" || r.Answer == nil || r.Answer.Code != http.StatusOK || r.Fault != "" || r.DryRun {
		return false
	}
	reply, _ := r.Answer.Reply.(map[string]any)
	return reply["allowed"] != false
}
