package oracle

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle/snapshot"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// A rewrite is a change that the controller made to a child's spec or data, or to which children there are.
type rewrite struct {
	Difference
	at time.Duration
	// did reads as in "deletes Pod/a".
	did string
	// harmless, if it is set, is why it may not matter.
	harmless string
}

// rewrites lists those from the start of one step to that of another.
func (p *plot) rewrites(from, to int) (found []rewrite) {
	before, i := p.before(from), -1
	wasThere := func(o *unstructured.Unstructured) bool {
		return slices.ContainsFunc(before.Children, func(child *unstructured.Unstructured) bool { return history.IDOf(child) == history.IDOf(o) }) ||
			history.Is(o, "Pod") && before.has(o) && before.maker[o.GetUID()] != history.User
	}
	for e, state := range upTo(p.h, p.start(to)).Replay() {
		r := e.Revision
		if i++; i < p.start(from) || r == nil || r.Author != history.Controller || r.Chatter() {
			continue
		}
		label, previous := p.end.Label(r.Object), state.Previous(r.Object)
		finished := slices.Contains(oneOff, r.Object.GetKind()) && !history.Is(r.Object, "PersistentVolumeClaim") || history.Is(r.Object, "Pod") && isFinished(asPod(r.Object))
		switch {
		case previous == nil && !r.Deleted:
			if !wasThere(r.Object) && !p.end.keepsForItself(r.Object) {
				found = append(found, rewrite{Difference{label, snapshot.Exists, nil}, e.At, "makes another " + r.Object.GetKind() + ", " + label,
					when(len(ofKind(before.Children, r.Object.GetKind())) == 0 || p.end.now(r.Object) == nil, "it may be a task that is run from time to time")})
			}
		case !wasThere(r.Object):
		case r.Deleted || r.Object.GetDeletionTimestamp() != nil:
			found = append(found, rewrite{Difference{label, nil, snapshot.Exists}, e.At, "deletes " + label, when(finished, "it had finished")})
		default:
			for _, c := range history.Changes(previous, r.Object, history.Ignored{"metadata", "status"}) {
				if !p.ignored(r.Object.GetKind(), c.Path) {
					found = append(found, p.rewriteOf(e, label, c))
				}
			}
		}
	}
	return found
}

func (p *plot) rewriteOf(e history.Entry, label string, c history.Change) rewrite {
	r := rewrite{Difference: differenceOf(label, e.Revision.Object, c), at: e.At}
	r.did = fmt.Sprintf("changes %s from %s to %s", r.Key, history.Shorten(history.Show(r.Want), 60), history.Shorten(history.Show(r.Have), 60))
	if _, isSecret := r.Want.(secret); isSecret {
		r.did = "replaces " + r.Key
	}
	if strings.HasPrefix(c.Path, "spec.template.") && !scenario.IsCustom(e.Revision.Object) {
		r.did += ", which replaces the pods"
	} else if from, ok := p.end.names.Value(c.From).(string); ok && from == p.end.names.Value(c.To) {
		r.harmless = "only a time has changed"
	} else if strings.HasSuffix(c.Path, "caBundle") {
		r.harmless = "it may be the controller's own certificate"
	}
	return r
}

func (r rewrite) departure(message string) Departure {
	return Departure{Message: message, Cause: r.Field(), Perhaps: r.harmless, At: r.at, Differences: []Difference{r.Difference}}
}

// undisturbedUntil returns the first step after a given one that gives the controller a reason to act.
// Waiting does not, nor does a restart, nor an edit to a child's metadata.
func (p *plot) undisturbedUntil(step int) int {
	for step++; step < len(p.starts); step++ {
		s := p.s.Steps[step]
		nudge := s.Patch != nil && len(s.Patch.Merge) == 1 && s.Patch.Merge["metadata"] != nil &&
			!slices.ContainsFunc(p.writes, func(w userWrite) bool { return w.step == step && w.own })
		if s.Acts() && s.Advance == 0 && !nudge && !isRestart(s) {
			break
		}
	}
	return step
}

func isRestart(s scenario.Step) bool {
	return s.Controller != nil && s.Controller.Do == scenario.Restart
}

var (
	timedName = regexp.MustCompile(`(?i)schedule|cron|ttl|expir|rotat|renew|refresh|cull|idle|retention|max_?age|lifetime|validity|duration`)
	// routine fits the reasons and the fields with which a controller reports any work at all.
	routine = regexp.MustCompile(`(?i)creat|updat|sync|reconcil|appl|patch|ready|progress|availab|scal|roll|deploy|heartbeat|probe|check|observ|transition|poll|seen|start|finish`)
)

// asksForTime names a field or a setting that may ask for things to happen by themselves, or is "".
func (p *plot) asksForTime() string {
	for _, object := range p.end.own {
		for _, leaf := range history.Diff(nil, object.Object["spec"]) {
			if timedName.MatchString(leaf.Path) && leaf.To != false {
				return "spec." + leaf.Path + " may ask for that"
			}
		}
	}
	for _, c := range p.s.Config.Controllers {
		settings := slices.Concat(c.Command, c.Args)
		for name, value := range c.Env {
			settings = append(settings, name+"="+value)
		}
		for _, setting := range slices.Sorted(slices.Values(settings)) {
			if name, value, _ := strings.Cut(setting, "="); timedName.MatchString(name) && value != "false" && !strings.Contains(name, "/") && !strings.Contains(name, "leader") {
				return "the setting " + name + " may ask for that"
			}
		}
	}
	return ""
}

// explanation is what the controller says of its own accord between two steps, that it had not said when it first came to rest.
func (p *plot) explanation(from, to int) string {
	before, after := p.before(from), p.before(to)
	first := before
	if len(p.h.Skips) > 0 {
		if i := slices.IndexFunc(before.h.Entries, func(e history.Entry) bool { return e.At > p.h.Skips[0].At+time.Minute }); i >= 0 {
			first = SceneOf(upTo(p.h, i))
		}
	}
	reason := quote(after.news(p.start(from), first), func(s statement) bool {
		word, _, _ := strings.Cut(s.text, " ")
		return timedName.MatchString(s.text) || !routine.MatchString(word) && (s.event || s.reserved())
	})
	for _, subject := range before.Subjects {
		for _, c := range history.Changes(subject, cmp.Or(after.now(subject), subject), p.s.Ignore) {
			if name := c.Path[strings.LastIndex(c.Path, ".")+1:]; timedName.MatchString(c.Path) || !strings.HasPrefix(c.Path, "status") && !routine.MatchString(name) {
				reason = cmp.Or(reason, fmt.Sprintf("%s %s changes with it", before.Label(subject), c.Path))
			}
		}
	}
	return reason
}
