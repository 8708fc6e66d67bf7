package oracle

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle/snapshot"
)

// A statement is something that a controller says to its user: a condition, a phase, a message, a flag or an event.
type statement struct {
	text string
	// content is set for one that says that all is well, such as Ready=True, Degraded=False or a Normal event.
	content bool
	// warning is set for a Warning event, and event for any.
	warning, event bool
}

// phaseNames are what controllers call the field that sums up a status.
const phaseNames = `phase|stage|state|status`

// The words that controllers use. No standard fixes them, so each list leans to the side that gives no finding.
var (
	wordField = regexp.MustCompile(`(?i)(^|\.|[a-z])(` + phaseNames + `|reason|message|errors?|warnings?|health|result|details?)(\[\d+\])?$`)
	// summaryField leaves out stage: a stage that has completed is no claim to be ready.
	summaryField = regexp.MustCompile(`(?i)^(phase|state|status|health)$`)
	readyWord    = regexp.MustCompile(`(?i)^(ready|running|available|healthy|active|online|up|ok|green|succeeded|successful|success|completed?|deployed|provisioned|bound|synced|reconciled)$`)
	readyType    = regexp.MustCompile(`^(Ready|Available|Healthy)$`)
	badWhenTrue  = regexp.MustCompile(`(?i)degraded|fail|error|stall|invalid|block|pending|progressing|reconciling|required|needed|drift|ignor|immutable|conflict|warning|paus|suspend|missing|lost|unsupported|unavailable|unhealthy|reject|outofsync|^not`)
	failureWords = regexp.MustCompile(`(?i)error|fail|invalid|refus|reject|denied|forbidden|cannot|can't|could ?n.t|unable|must |too ?long|not ?found|missing|degraded|unsupported|backoff|crash`)
	reserveWords = regexp.MustCompile(`(?i)immutable|ignor|not (be )?(appl|support|chang|allow|updat)|requires?|pending|defer|waiting|creat(e|ion)[ -]?(only|time)|only at|recreat|lost|skip|adopt|retain|restor`)
	finalWords   = regexp.MustCompile(`(?i)^(\S+ )?failed$|^(failed|failure|stalled)=True|terminal|permanent|not retry|giv(ing|en) up|gave up|timed? ?out|deadline ?exceeded`)
	lackWords    = regexp.MustCompile(`(?i)\b(no|not|none|gone|until|still)\b|waiting`)
	// passing fits the errors that any controller meets and gets over.
	passing = regexp.MustCompile(`the object has been modified`)
	numbers = regexp.MustCompile(`\d+`)
)

// statementsOf lists what an object's status says.
func statementsOf(object *unstructured.Unstructured) (statements []statement) {
	status, _ := object.Object["status"].(map[string]any)
	for _, c := range conditionsOf(object) {
		kind, holds := fmt.Sprint(c["type"]), c["status"] == "True"
		reason, _ := c["reason"].(string)
		message, _ := c["message"].(string)
		statements = append(statements, statement{
			text:    strings.TrimSpace(fmt.Sprintf("%s=%v %s %s", kind, c["status"], reason, message)),
			content: holds != badWhenTrue.MatchString(kind),
		})
	}
	ready := claimOf(object) != ""
	for _, leaf := range history.Diff(nil, status) {
		word, isText := leaf.To.(string)
		field := listIndex.ReplaceAllString(leaf.Path, "") // the keys of a list's items are the user's words
		switch bad := badWhenTrue.MatchString(field); {
		case strings.HasPrefix(leaf.Path, "conditions[") || strings.Contains(strings.ToLower(field), "history"):
		case leaf.To == true:
			statements = append(statements, statement{text: field + " true", content: !bad})
		case isText && word != "" && (wordField.MatchString(field) || bad):
			statements = append(statements, statement{text: field + " " + word, content: readyWord.MatchString(word) || ready && !bad})
		}
	}
	return statements
}

func conditionsOf(object *unstructured.Unstructured) (conditions []map[string]any) {
	list, _, _ := unstructured.NestedFieldNoCopy(object.Object, "status", "conditions")
	items, _ := list.([]any)
	for _, item := range items {
		if condition, ok := item.(map[string]any); ok {
			conditions = append(conditions, condition)
		}
	}
	return conditions
}

// claimOf returns the words in which an object says that it is ready, or "" if any part of its status denies it or none says so.
func claimOf(object *unstructured.Unstructured) string {
	var claims []string
	for _, c := range conditionsOf(object) {
		if kind := fmt.Sprint(c["type"]); readyType.MatchString(kind) {
			if c["status"] != "True" {
				return ""
			}
			claims = append(claims, kind+"=True")
		}
	}
	status, _ := object.Object["status"].(map[string]any)
	for _, leaf := range history.Diff(nil, status) {
		word, isText := leaf.To.(string)
		switch isPhase := isText && summaryField.MatchString(leaf.Path); {
		case isPhase && readyWord.MatchString(word), leaf.Path == "ready" && leaf.To == true:
			claims = append(claims, fmt.Sprintf("%s: %v", leaf.Path, leaf.To))
		case isPhase && word != "", leaf.Path == "ready" && leaf.To == false:
			return ""
		}
	}
	return strings.Join(claims, ", ")
}

// complaintOf returns the words in which an object's status says that something is wrong, or "".
func complaintOf(object *unstructured.Unstructured) string {
	for _, s := range statementsOf(object) {
		if s.complains() {
			return s.text
		}
	}
	return ""
}

func (s statement) complains() bool {
	return (s.warning || !s.content && failureWords.MatchString(s.text)) && !passing.MatchString(s.text)
}

// reserved reports whether the statement is anything but plain good news.
func (s statement) reserved() bool {
	return (!s.content || reserveWords.MatchString(s.text)) && !passing.MatchString(s.text)
}

// eventsIn lists the controller's events among some entries.
func eventsIn(entries []history.Entry) (statements []statement) {
	for _, e := range entries {
		if r := e.Revision; r != nil && r.Author == history.Controller && history.Is(r.Object, "Event") && !r.Deleted && text(r.Object, "reason") != "LeaderElection" {
			warning := text(r.Object, "type") == "Warning"
			statements = append(statements, statement{text: text(r.Object, "reason") + " " + text(r.Object, "message"), content: !warning, warning: warning, event: true})
		}
	}
	return statements
}

// gist is a statement without what differs from one run, or one moment, to the next.
func (s statement) gist(names snapshot.Names) string {
	return numbers.ReplaceAllString(fmt.Sprint(names.Value(s.text)), "#")
}

// gistsIn has all that the controller says of the user's objects at any time in the scenes' runs.
func gistsIn(scenes ...*Scene) map[string]bool {
	gists := map[string]bool{}
	for _, scene := range scenes {
		statements := eventsIn(scene.h.Entries)
		for _, e := range scene.h.Entries {
			if r := e.Revision; r != nil && scene.maker[r.Object.GetUID()] == history.User {
				statements = append(statements, statementsOf(r.Object)...)
			}
		}
		for _, s := range statements {
			gists[s.gist(scene.names)] = true
		}
	}
	return gists
}

// said lists what the subjects' statuses say now, and the events since an entry.
func (s *Scene) said(since int) (statements []statement) {
	for _, subject := range s.Subjects {
		statements = append(statements, statementsOf(subject)...)
	}
	return append(statements, eventsIn(s.h.Entries[min(since, len(s.h.Entries)):])...)
}

// news is said, without what is said in the ordinary course of other scenes' runs.
func (s *Scene) news(since int, ordinary ...*Scene) []statement {
	known := gistsIn(ordinary...)
	return filter(s.said(since), func(st statement) bool { return !known[st.gist(s.names)] })
}

// quote words the first statement that fits as the reason for a note, or is "".
func quote(statements []statement, fits func(statement) bool) string {
	i := slices.IndexFunc(statements, fits)
	if i < 0 {
		return ""
	}
	return fmt.Sprintf("%s says %q", cmp.Or(when(statements[i].event, "an event"), "the status"), history.Shorten(longWord.ReplaceAllString(statements[i].text, "$1..."), 200))
}
