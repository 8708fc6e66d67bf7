package page

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/report/story"
)

const (
	// chunkEvents is how many events' details are unpacked together.
	chunkEvents = 250
	// Of more events or log lines than these, the middle ones are left out.
	maxEvents, maxLogs = 100_000, 5_000
	maxText            = 2_000
	// A comparison shows this many rows before the parting, and after it.
	rowsBefore, rowsAfter = 4, 60
)

// A timeline is what page.js needs to draw a run. Times are in seconds.
type timeline struct {
	Events []event   `json:"events"`
	Faults []span    `json:"faults"`
	Logs   []logLine `json:"logs"`
	// Skips each have a start and a length.
	Skips [][2]float64 `json:"skips,omitempty"`
	// BrokenAtEnd is set if something was still broken at the End.
	BrokenAtEnd bool    `json:"brokenAtEnd"`
	End         float64 `json:"end"`
	Chunk       int     `json:"chunk"`
	// Cut says what was left out.
	Cut        string `json:"cut,omitempty"`
	Comparison []row  `json:"comparison,omitempty"`
}

type event struct {
	At     float64  `json:"at"`
	Lane   string   `json:"lane"`
	Text   string   `json:"text"`
	Object string   `json:"object,omitempty"`
	Sort   string   `json:"sort,omitempty"`
	Breaks []string `json:"breaks,omitempty"`
	// Stale is set if the controller acted while a change was held back from it.
	Stale bool `json:"stale,omitempty"`
}

type details struct {
	Where   string           `json:"where,omitempty"`
	Cause   string           `json:"cause,omitempty"`
	Unseen  []string         `json:"unseen,omitempty"`
	Changes [][3]any         `json:"changes,omitempty"`
	Request *history.Request `json:"request,omitempty"`
	// Object is one that was created or deleted, and so has no diff.
	Object map[string]any `json:"object,omitempty"`
}

// A span is a fault from when it was armed. Fired is negative if it never did.
type span struct {
	Text  string  `json:"text"`
	From  float64 `json:"from"`
	Fired float64 `json:"fired"`
	Until float64 `json:"until"`
}

type logLine struct {
	At      float64 `json:"at"`
	Process string  `json:"process"`
	Text    string  `json:"text"`
	// Gist is set if it is shorter than Text.
	Gist string `json:"gist,omitempty"`
}

type row struct {
	Reference *event `json:"reference"`
	// Faulted is an index into the events, or -1.
	Faulted int  `json:"faulted"`
	Differs bool `json:"differs"`
	Parting bool `json:"parting"`
}

// Pack returns a run's timeline, and then its events' details in chunks, each compressed and in base64.
// Past limit bytes, the details furthest from the end of the story are left empty. reference may be nil.
func Pack(h *history.History, s, reference *story.Story, logs []history.LogLine, limit int) []string {
	t := timeline{Events: []event{}, Faults: spans(h), Logs: []logLine{}, End: seconds(h.End), BrokenAtEnd: s.BrokenAtEnd(), Chunk: chunkEvents}
	for _, skip := range h.Skips {
		t.Skips = append(t.Skips, [2]float64{seconds(skip.At), seconds(skip.For)})
	}
	events := ends(s.Events, maxEvents)
	from, until := s.Span()
	for _, e := range events {
		view := eventOf(e)
		if e.At < from && e.Weight == story.Routine {
			view.Sort = "routine"
		}
		t.Events = append(t.Events, view)
	}
	for _, l := range ends(logs, maxLogs) {
		line := logLine{At: seconds(l.At), Process: l.Process, Text: history.Shorten(l.Text, maxText)}
		if gist := story.Gist(line.Text); gist != line.Text {
			line.Gist = gist
		}
		t.Logs = append(t.Logs, line)
	}
	if len(events) < len(s.Events) || len(t.Logs) < len(logs) {
		t.Cut = fmt.Sprintf("%d events and %d log lines from the middle of the run are only in its saved files.", len(s.Events)-len(events), len(logs)-len(t.Logs))
	}
	if reference != nil && len(events) == len(s.Events) {
		t.Comparison = compare(reference, s)
	}

	chunks := slices.Collect(slices.Chunk(events, chunkEvents))
	packed := make([]string, 1+len(chunks))
	packed[0] = compress(t)
	limit -= len(packed[0])
	order := make([]int, len(chunks))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Compare((chunks[a][0].At - until).Abs(), (chunks[b][0].At - until).Abs())
	})
	for _, i := range order {
		list := make([]details, len(chunks[i]))
		for j, e := range chunks[i] {
			list[j] = detailsOf(e)
		}
		text := compress(list)
		if limit -= len(text); limit < 0 {
			break
		}
		packed[1+i] = text
	}
	return packed
}

func ends[T any](list []T, most int) []T {
	if len(list) <= most {
		return list
	}
	return slices.Concat(list[:most/2], list[len(list)-most/2:])
}

func seconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1e6 }

func eventOf(e story.Event) event {
	view := event{At: seconds(e.At), Lane: string(e.Actor), Text: history.Shorten(e.Text+e.Detail, maxText), Object: e.Object, Breaks: e.Breaks}
	switch {
	case e.Request != nil && (e.Request.Fake != "" || e.Request.Protocol != ""):
		view.Lane = "fakes"
	case e.Actor == history.Kubernetes || e.Actor == history.Setup:
		view.Lane = "built-in controllers"
	case e.Actor == history.Injected:
		view.Lane = "faults"
	case e.Process != "":
		view.Lane = "controller " + e.Process
	}
	switch {
	case e.Fault != nil:
		view.Sort = "fault"
	case e.Failed:
		view.Sort = "failed"
	case e.Weight == story.Routine && (e.Revision == nil || e.Revision.Chatter() || e.Actor == history.Controller):
		view.Sort = "routine"
	case e.Weight <= story.Background:
		view.Sort = "minor"
	}
	view.Stale = slices.ContainsFunc(e.Unseen, func(u story.Unseen) bool { return u.Late })
	return view
}

func detailsOf(e story.Event) (d details) {
	if d.Request = e.Request; e.Step != nil {
		d.Where = e.Step.Where
	}
	if e.Fault != nil {
		d.Cause = e.Fault.Cause
	}
	for _, u := range e.Unseen {
		d.Unseen = append(d.Unseen, fmt.Sprintf("%s (%.3fs)", u.Text, u.At.Seconds()))
	}
	for _, c := range e.Changes {
		d.Changes = append(d.Changes, [3]any{c.Path, c.From, c.To})
	}
	if e.Revision != nil && len(e.Changes) == 0 {
		d.Object = e.Revision.Object.Object
	}
	return d
}

func spans(h *history.History) []span {
	list, open := []span{}, map[string]int{}
	for _, e := range h.Entries {
		f := e.Fault
		if f == nil {
			continue
		}
		if _, armed := open[f.Name]; !armed && f.State != history.Ended {
			open[f.Name] = len(list)
			list = append(list, span{Text: f.Name + ": " + f.Action + " " + f.Target, From: seconds(e.At), Fired: -1, Until: seconds(h.End)})
		}
		if i, armed := open[f.Name]; armed && f.State == history.Fired && list[i].Fired < 0 {
			list[i].Fired = seconds(e.At)
		} else if armed && f.State == history.Ended {
			list[i].Until = seconds(e.At)
			delete(open, f.Name)
		}
	}
	return list
}

func compare(reference, faulted *story.Story) (rows []row) {
	pairs, parting := story.Compare(reference, faulted)
	if parting < 0 {
		return nil
	}
	for i := max(0, parting-rowsBefore); i < min(len(pairs), parting+rowsAfter); i++ {
		r := row{Faulted: pairs[i].Faulted, Differs: pairs[i].Differs, Parting: i == parting}
		if j := pairs[i].Reference; j >= 0 {
			r.Reference = new(eventOf(reference.Events[j]))
		}
		rows = append(rows, r)
	}
	return rows
}

func compress(value any) string {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	_ = json.NewEncoder(zipper).Encode(value) // it came from JSON, and a buffer takes anything
	_ = zipper.Close()
	// This alphabet needs no escaping in an attribute.
	return base64.URLEncoding.EncodeToString(packed.Bytes())
}
