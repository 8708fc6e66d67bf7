package search

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

// particular fits what in a path is one object's own: an item of a list, a label's key.
var particular = regexp.MustCompile(`\[[^]]*\]|\.(labels|annotations|data|matchLabels|selector|nodeSelector)\..*`)

// Signature sums up what the controller did in a run: its sorts of write and call, the fields that they touched and the
// reasons that it gave. A run that has something which no other had has made the controller do something new.
func Signature(h *history.History) sets.Set[string] {
	signature := sets.New[string]()
	if h == nil {
		return signature
	}
	for e, state := range h.Replay() {
		if r := e.Request; r != nil && r.Actor == history.Controller && !r.Chatter() && (r.IsWrite() || r.Fake != "") {
			signature.Insert(r.Action())
		}
		r := e.Revision
		if r == nil || r.Author != history.Controller || r.Chatter() || r.Deleted {
			continue
		}
		var before any
		verb := "sets"
		if previous := state.Previous(r.Object); previous != nil {
			before, verb = previous.Object, "changes"
		}
		for _, c := range history.Diff(before, r.Object.Object) {
			signature.Insert(fmt.Sprint(verb, " ", r.Object.GetKind(), " ", particular.ReplaceAllString(c.Path, ".$1")))
			if strings.HasPrefix(c.Path, "status.conditions[") && strings.HasSuffix(c.Path, "].reason") {
				signature.Insert(fmt.Sprint(r.Object.GetKind(), " ", c.Path, " ", c.To))
			}
		}
	}
	return signature
}
