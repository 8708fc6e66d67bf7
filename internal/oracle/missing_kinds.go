package oracle

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// noMatch is apimachinery's NoKindMatchError, whose quotes a structured log escapes.
var noMatch = regexp.MustCompile(`no matches for kind \\*"(\w+)\\*" in (?:version|versions \[?|group) ?\\*"([\w.-]+)(?:/(\w+))?`)

// noGroup is what controller-runtime says if the whole group is missing. The rest of the line may name the kind, or its Go type.
var noGroup = regexp.MustCompile(`no matches for ([\w.-]+)/(\w+), Resource=`)

// MissingKinds notes the kinds that the controller asked for and the cluster lacks. A
// client that finds none in discovery sends no request, so only its log tells.
func MissingKinds(h *history.History, logs []history.LogLine) (notes []string) {
	note := func(text string) {
		if !slices.Contains(notes, text) {
			notes = append(notes, text)
		}
	}
	logged := KindsNotFound(h, logs)
	for _, kind := range logged {
		note(fmt.Sprintf("the controller asked for the kind %s, which the cluster lacks; %s", kind.Kind, kinds.OfferStandIn(kind)))
	}
	for _, e := range h.Entries {
		r := e.Request
		if r == nil || r.Actor != history.Controller || r.Answer == nil || r.Answer.Code != http.StatusNotFound || r.Resource == "" ||
			slices.ContainsFunc(logged, func(k schema.GroupVersionKind) bool { return k.Group == r.Group }) {
			continue
		}
		if _, served := h.Kinds.Find(r.Resource + "." + r.Group); served {
			continue
		}
		body, _ := r.Object.(map[string]any)
		kind, blanks := (&unstructured.Unstructured{Object: body}).GroupVersionKind(), ""
		if kind.Group != r.Group || kind.Kind == "" { // without a body, a request has only the plural
			kind, blanks = schema.GroupVersionKind{Group: r.Group, Version: "version", Kind: "Kind"}, ", with its version and kind filled in"
		}
		if offer := kinds.OfferStandIn(kind); offer != "" {
			note(fmt.Sprintf("the controller asked for %s, which the cluster lacks; %s%s", r.GroupResource(), offer, blanks))
		}
	}
	return notes
}

// KindsNotFound lists those that the controller's log says it did not find, and that can have a stand-in.
func KindsNotFound(h *history.History, logs []history.LogLine) (missing []schema.GroupVersionKind) {
	for _, line := range logs {
		kind := kindNotFound(line.Text)
		if _, served := h.Kinds.Find(kind.GroupKind().String()); kind.Kind != "" && !served && kinds.OfferStandIn(kind) != "" {
			missing = lists.Add(missing, kind)
		}
	}
	return missing
}

func kindNotFound(line string) schema.GroupVersionKind {
	if m := noMatch.FindStringSubmatch(line); m != nil {
		return schema.GroupVersionKind{Group: m[2], Version: cmp.Or(m[3], "v1"), Kind: m[1]}
	}
	if m := noGroup.FindStringSubmatch(line); m != nil {
		if named := regexp.MustCompile(`\b([A-Z]\w*)\.` + regexp.QuoteMeta(m[1]) + `|\*` + m[2] + `\.(\w+)`).FindStringSubmatch(line); named != nil {
			return schema.GroupVersionKind{Group: m[1], Version: m[2], Kind: named[1] + named[2]}
		}
	}
	return schema.GroupVersionKind{}
}
