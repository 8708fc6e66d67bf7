package oracle

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle/snapshot"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// followsSpec finds what still has its value from before the user's last change, though a fresh object gets another.
func followsSpec(p *plot) ([]Departure, error) {
	changes := filter(p.writes, func(w userWrite) bool { return w.own && len(w.changed()) > 0 })
	if len(changes) == 0 {
		return nil, errors.New("no step changes an object of the user's")
	}
	fresh, err := p.fresh()
	if err != nil {
		return nil, unlessUnhealthy(err)
	}
	change := changes[len(changes)-1]
	before := p.before(change.step)
	if others := p.others.Before; len(others) > 0 && others[0] != nil {
		before = SceneOf(others[0])
	}
	differences := p.againstFresh(fresh)
	// An object that is paused gets no children, and rightly keeps those that it has.
	if !p.sameInputs(differences) || len(fresh[0].Children) == 0 && len(before.Children) > 0 {
		return nil, nil
	}
	stale := filter(differences, func(d Difference) bool {
		return d.Have == before.facts()[d.Key] && !p.end.isInput(d.Key) && !p.setByOthers(d, change)
	})
	first := p.before(changes[0].step)
	var departures []Departure
	for _, d := range childrenFirst(stale) {
		// Many controllers choose not to follow what an object refers to. One that did follow it must also follow it back.
		followedEarlier := len(changes) > 1 && first.facts()[d.Key] != d.Have
		departures = append(departures, Departure{
			Message: d.against("is still", "a fresh "+change.after.GetKind()), Cause: p.staleCause(d, change.step), Differences: childrenFirst(stale),
		}.perhaps(
			p.keptOnPurpose(d, fresh),
			when(!p.isAbout(d, change.after) && !followedEarlier, "many controllers do not follow a change to an object that is only referred to"),
			when(d.inStatus() && len(departures) > 0, "the status may only reflect that"),
		))
	}
	if len(departures) == 0 {
		return nil, nil
	}
	reason := cmp.Or(quote(p.end.news(p.start(change.step), append(fresh, before)...), statement.reserved), p.createOnly(change), p.stuckRollout(stale, differences))
	for i := range departures {
		departures[i] = departures[i].perhaps(reason)
	}
	return departures, nil
}

// staleCause tells an object that the controller never wrote to again from one that it updated in part.
func (p *plot) staleCause(d Difference, step int) string {
	subject, path := snapshot.Split(d.Key)
	kind, _ := kindAndPath(d.Key)
	object := p.end.find(subject)
	switch {
	case isFake(d.Key):
		return kind
	case path == "" && d.Have == nil:
		return kind + " is missing"
	case path == "":
		return kind + " is left"
	case !d.inStatus() && !slices.ContainsFunc(p.h.Entries[p.start(step):], func(e history.Entry) bool {
		return e.Revision != nil && e.Revision.Author == history.Controller && e.Revision.Object.GetUID() == object.GetUID()
	}):
		return kind + " is not updated"
	}
	return d.Field()
}

// isAbout reports whether a difference is in an object, or in what the controller made for it.
func (p *plot) isAbout(d Difference, changed *unstructured.Unstructured) bool {
	subject, _ := snapshot.Split(d.Key)
	if owner := p.end.Owner(p.end.find(subject)); owner != nil {
		return owner.GetUID() == changed.GetUID()
	}
	return slices.ContainsFunc(p.end.Subjects, func(s *unstructured.Unstructured) bool { return s.GetUID() == changed.GetUID() }) &&
		!slices.ContainsFunc(p.end.Subjects, func(s *unstructured.Unstructured) bool { return scenario.Names(s, changed) })
}

// setByOthers recognises values that are not the controller's to keep up: the server's default, and an autoscaler's count.
func (p *plot) setByOthers(d Difference, change userWrite) bool {
	if strings.HasSuffix(d.Key, ".imagePullPolicy") {
		return !slices.ContainsFunc(change.changed(), func(c history.Change) bool { return strings.Contains(strings.ToLower(c.Path), "pullpolicy") })
	}
	return strings.Contains(strings.ToLower(d.Key), "replicas") && slices.ContainsFunc(p.end.Children, func(child *unstructured.Unstructured) bool {
		return child.GetKind() == "HorizontalPodAutoscaler" || child.GetKind() == "ScaledObject"
	})
}

// fixedInChild fits the fields that Kubernetes lets nobody change.
var fixedInChild = regexp.MustCompile(`^(Deployment|StatefulSet|DaemonSet|ReplicaSet) spec\.(selector|serviceName|podManagementPolicy)|^Service spec\.clusterIP|^Secret type|RoleBinding roleRef`)

// keptOnPurpose says why a child may be left as it was made.
func (p *plot) keptOnPurpose(d Difference, fresh []*Scene) string {
	subject, _ := snapshot.Split(d.Key)
	object := p.end.find(subject)
	switch {
	case fixedInChild.MatchString(general(d.Key)), object != nil && object.Object["immutable"] == true:
		return "Kubernetes does not let that be changed"
	case object == nil:
		return ""
	case history.Is(object, "Secret") && (d.Want == nil && d.Key == subject || p.holdsMadeUpValue(subject, fresh)):
		return "a Secret may be kept for the sake of a value that was made up"
	case history.Is(object, "Namespace"):
		return "a namespace may be kept for the sake of what is in it"
	}
	return ""
}

func (p *plot) holdsMadeUpValue(label string, fresh []*Scene) bool {
	for key, value := range fresh[0].facts() {
		if _, isSecret := value.(secret); isSecret && strings.HasPrefix(key, label+" ") &&
			(fresh[len(fresh)-1].facts()[key] != value || slices.Contains(p.others.Varying, general(key))) {
			return true
		}
	}
	return false
}

var (
	createOnlyName = regexp.MustCompile(`(^|\.)(initial|bootstrap|seed|restore|initdb|init[A-Z](?:ata|cript|ql|QL|b|B))`)
	createOnlyText = regexp.MustCompile(`(?i)immutable|(can ?not|can't|may not|must not) be (changed|updated|modified)|creat(e|ion)[- ](only|time)|` +
		`only (\w+ ){0,4}(at|on|during|when|for) (\S+ ){0,4}(creat|first|initial|bootstrap|provision|new)|(at|on|during) (\w+ )?creation|first (created|start|boot)|` +
		`(chang|updat|edit)\w* (\S+ ){0,6}(no effect|ignored|not (appl|affect|propagat))|(set|read|used|applied|written) (only )?once|(next|after a) restart`)
	pausing    = regexp.MustCompile(`(?i)(^|\.)(paused?|suspend(ed)?|(un)?managed|managementState|dryRun|frozen?|maintenance\w*|\w*(update|upgrade|rollout)(Policy|Strategy|Mode))$`)
	listIndex  = regexp.MustCompile(`\[[^]]*\]`)
	stopsWords = regexp.MustCompile(`(?i)^(true|unmanaged|manual|never|none|ondelete|off|disabled)$`)
)

// createOnly says why a change need not be followed, going by the object and its CRD.
func (p *plot) createOnly(change userWrite) string {
	for _, leaf := range history.Diff(nil, change.after.Object["spec"]) {
		managed := strings.HasSuffix(strings.ToLower("."+leaf.Path), ".managed")
		if pausing.MatchString(leaf.Path) && stopsWords.MatchString(strings.Trim(history.Show(leaf.To), `"`)) != managed {
			return "spec." + leaf.Path + " may hold changes back"
		}
	}
	for _, c := range change.changed() {
		path := listIndex.ReplaceAllString(c.Path, "")
		if createOnlyName.MatchString(path) {
			return "going by its name, " + path + " counts only at creation"
		}
		schema := p.s.Kinds.SchemaIn(change.after.GroupVersionKind())
		for i, name := range strings.Split(path, ".") {
			if schema, _ = cmp.Or(schema.Item(), schema).Field(name); i > 0 && schema != nil && schema.Props != nil &&
				createOnlyText.MatchString(strings.Join(strings.Fields(strings.ReplaceAll(schema.Props.Description, "Cannot be updated.", "")), " ")) { // Kubernetes says that of a pod's fields
				return "the CRD says that " + path + " counts only at creation"
			}
		}
	}
	return ""
}

// stuckRollout recognises a StatefulSet that is up to date, and waits for a pod that will never be ready. Kubernetes
// does that, and the controller may rightly wait for it with all else.
func (p *plot) stuckRollout(stale, all []Difference) string {
	onlyStatus := !slices.ContainsFunc(stale, func(d Difference) bool { return !d.inStatus() })
	for _, set := range ofKind(p.end.Children, "StatefulSet") {
		behind := slices.ContainsFunc(all, func(d Difference) bool {
			subject, _ := snapshot.Split(d.Key)
			return subject == p.end.Label(set) && !d.inStatus()
		})
		if (onlyStatus || !behind) && slices.ContainsFunc(p.end.Pods, func(pod *corev1.Pod) bool { return !isReady(pod) && metav1.IsControlledBy(pod, set) }) {
			return "it is Kubernetes that does not replace a StatefulSet's pod while that is not ready"
		}
	}
	return ""
}
