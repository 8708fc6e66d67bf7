package browser

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/input"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/clock"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report"
)

// crowded is a run with long names, violations close together, and a last write that changes twenty fields.
func crowded(s *saver) report.Report {
	h := &history.History{
		FormatVersion: history.FormatVersion, Kinds: kinds.Catalog{{Name: "ConfigMap", Resource: "configmaps"}},
		End: 2 * time.Hour, Skips: clock.Skips{{At: 11 * time.Second, For: 59 * time.Minute}, {At: time.Hour, For: 59 * time.Minute}},
	}
	fault := history.Fault{Name: "status-writes-are-dropped", Action: "reject", Target: "update configmaps where request.name == 'page'", State: history.Fired}
	h.Entries = []history.Entry{{Step: &history.Step{Text: "apply Site/shop", Acts: true}}}
	for n := 1; n <= 100; n++ {
		at, data := time.Duration(n)*100*time.Millisecond, map[string]any{}
		for i := range 20 {
			data[fmt.Sprint("line-", i)] = fmt.Sprint("version ", n)
		}
		object := map[string]any{
			"apiVersion": "v1", "kind": "ConfigMap", "data": data, "metadata": map[string]any{"name": "page", "uid": "page", "resourceVersion": fmt.Sprint(n)},
		}
		if n == 60 {
			h.Entries = append(h.Entries, history.Entry{At: at, Fault: &fault})
		}
		h.Entries = append(h.Entries,
			history.Entry{At: at, Request: &history.Request{
				Actor: history.Controller, Verb: "update", Resource: "configmaps", Name: "page", Object: object,
				Answer: &history.Answer{Code: 200, Changed: true, Version: uint64(n)},
			}},
			history.Entry{At: at, Revision: &history.Revision{Author: history.Controller, Object: &unstructured.Unstructured{Object: object}}})
	}
	h.Entries = append(h.Entries, history.Entry{At: time.Hour, Step: &history.Step{Text: "advance 1h", Acts: true}})
	result, err := s.output.SaveRun(&report.Run{History: h, Result: report.Result{
		Scenario: "crowded", Verdict: oracle.Violated, Dir: filepath.Join(s.out, "runs", "1"), Description: strings.Repeat("Much is said of it. ", 100),
		Violations: []report.Violation{
			{Invariant: "the-page-is-written-once-for-each-generation-of-the-site", Message: "it is not", At: 9 * time.Second},
			{Invariant: "the-page-stays-small", Message: "it does not", At: 10 * time.Second},
			{Invariant: "settles", Message: "it does not"},
		},
	}})
	must(s.t, err)
	return report.Report{Results: []report.Result{result}}
}

// wantInView checks that the middle of an element is in the window, with nothing in front of it.
func (p tab) wantInView(selector, pattern string) {
	p.t.Helper()
	const inView = `() => {
		const box = this.getBoundingClientRect();
		return this.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
	}`
	if !p.find(selector, pattern).MustEval(inView).Bool() {
		p.t.Errorf("the %s that has %s is out of view", selector, pattern)
	}
}

// Each look is checked for labels that are cut or covered.
func TestACrowdedTimelineHasAllItsLabels(t *testing.T) {
	inEveryLook(t, saved(t, crowded), func(p tab) {
		for _, label := range []string{"gaps shortened", "request.name == 'page'", "each-generation-of-the-site", "the-page-stays-small", "still broken", "59m"} {
			p.see(".lanes", label)
		}
		p.find(".lanes", "^").MustScrollIntoView()
	})
}

func TestARequestIsShownWithAllOfItsDiff(t *testing.T) {
	inEveryLook(t, saved(t, crowded), func(p tab) {
		p.find(".details", `line-19[^]*Request`)
		const cramped = `() => this.scrollHeight > this.clientHeight || this.offsetWidth < 0.45 * innerWidth`
		if p.find(".details", "^").MustEval(cramped).Bool() {
			p.t.Error("the details have to be scrolled in a pane of their own, or have less than half the width")
		}
	})
}

func TestALinkScrollsToItsEvent(t *testing.T) {
	inEveryLook(t, saved(t, crowded), func(p tab) {
		address := p.wantAddress("")
		p.MustNavigate("about:blank")
		for _, event := range []int{30, 75} { // one from another page, and one from this
			p.MustNavigate(fmt.Sprint(address, "#run-0?event=", event))
			p.find(fmt.Sprintf(`.event[data-event="%d"][aria-selected=true]`, event), "^")
			p.Timeout(patience).MustWait(`() => scrollY > 0`)
			p.wantInView(".event[aria-selected=true]", "update configmaps page")
			p.wantInView(".details h3", "controller")
			p.MustEval(`() => scrollTo(0, 0)`)
		}
	})
}

func TestReplayIsCopiedByKeyboard(t *testing.T) {
	const command = "unsettle run found/site-follows-spec.yaml"
	inEveryLook(t, saved(t, func(s *saver) report.Report { return s.hunt("shop", true) }), func(p tab) {
		if got := p.copy(".replay button", "Copy"); got != command {
			p.t.Errorf("a finding's button copies %q", got)
		}
		p.press("a", "Show the run")
		p.find(".details", "Nearby logs")
		if got := p.copy(".replay button", "Copy"); got != command {
			p.t.Errorf("a run's button copies %q", got)
		}
	})
}

// wantEveryChoiceToFit tries each choice of one filter, and with it each that the other then offers.
func (p tab) wantEveryChoiceToFit() {
	p.t.Helper()
	const unfit = `async () => {
		const find = (selector) => document.querySelector("section:not([hidden]) " + selector);
		const choices = (name) => [...find("[name=" + name + "]").options].map((option) => option.value);
		const choose = async (name, value) => {
			find("[name=" + name + "]").value = value;
			find("[name=" + name + "]").dispatchEvent(new Event("input", {bubbles: true}));
			await new Promise((resolve) => setTimeout(resolve));
		};
		const unfit = [];
		for (const [first, second] of [["actor", "object"], ["object", "actor"]]) {
			for (const one of choices(first)) {
				await choose(first, one);
				for (const other of choices(second)) {
					await choose(second, other);
					if (find("output").value.startsWith("0 ")) unfit.push(one + " with " + other);
				}
				await choose(second, "");
			}
			await choose(first, "");
		}
		return unfit.join("; ");
	}`
	if got := p.MustEval(unfit).Str(); got != "" {
		p.t.Errorf("these choices fit no event: %s", got)
	}
}

func TestFiltersOfferOnlyWhatFits(t *testing.T) {
	p := newTab(t)
	p.open(synthetic(t, "plain", 1, 6))
	p.find(".details", "Nearby logs")
	p.wantEveryChoiceToFit()
	p.tabTo("[name=text]", "")
	p.Keyboard.MustType(input.KeyA, input.KeyP, input.KeyP, input.KeyL, input.KeyY)
	p.find("output", "^1 of")
	if got := p.texts("option"); !slices.Equal(got, []string{"all", "user", "all"}) {
		t.Errorf("with only the user's step in sight, the choices are %q", got)
	}
	if p.find("[name=routine]", "^").MustEval(`() => this.checkVisibility()`).Bool() {
		t.Error("routine events are offered, though there are none")
	}
}
