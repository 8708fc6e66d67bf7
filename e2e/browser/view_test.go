package browser

import (
	"slices"
	"strings"
	"testing"

	"github.com/go-rod/rod/lib/input"
)

// wantNoSideScroll looks at the page as a phone would.
func (p tab) wantNoSideScroll() {
	p.t.Helper()
	p.MustSetViewport(390, 860, 1, false)
	defer p.MustSetViewport(1280, 860, 1, false)
	p.shoot(strings.ReplaceAll(p.t.Name(), "/", "-") + "-narrow-" + p.MustElement("section:not([hidden])").MustProperty("id").Str())
	p.MustEval(`() => new Promise(requestAnimationFrame)`) // the lanes are drawn again
	if found := p.MustEval(flaws).Str(); found != "" {
		p.t.Errorf("on a narrow screen: %s", found)
	}
}

// wantAddress waits for the address to have a text, and returns all of it.
func (p tab) wantAddress(text string) string {
	p.t.Helper()
	p.Timeout(patience).MustWait(`text => location.hash.includes(text)`, text)
	return p.MustEval(`() => location.href`).Str()
}

func TestTheAddressHoldsTheView(t *testing.T) {
	const chosen = ".event[aria-selected=true]"
	p := newTab(t)
	p.open(synthetic(t, "a&b", 2, 120))
	p.find(".event", "object-3\\b").MustClick()
	p.wantAddress("#run-0?event=")
	p.find("[name=object]", "^").MustSelect("ConfigMap/object-7")
	p.wantAddress("object-7")
	p.find("[name=text]", "^").MustFocus()
	p.Keyboard.MustType(input.KeyA, '&', input.KeyB)
	p.wantAddress("text=a%26b")
	p.find(".events", "^").MustFocus()
	p.Keyboard.MustType(input.End)
	p.find(".event:last-child[aria-selected=true]", "object-7")
	address := p.wantAddress("&event=" + *p.find(chosen, "^").MustAttribute("data-event"))
	rows, details := p.texts(".event"), p.texts(".details")

	fresh := newTab(t)
	fresh.MustNavigate(address)
	fresh.find(".details", "Nearby logs")
	if !slices.Equal(fresh.texts(".event"), rows) || !slices.Equal(fresh.texts(".details"), details) {
		t.Errorf("%s shows %q, want %q", address, fresh.texts(".event"), rows)
	}

	p.Timeout(patience).MustElement(`nav a[href="#run-1"]`).MustClick()
	p.find("h2", "a&b1")
	p.MustEval(`() => history.back()`)
	p.find(".event:last-child[aria-selected=true]", "object-7")
	p.MustEval(`() => history.go(-3)`) // the move, the typing and the filter
	p.find(chosen, "object-3\\b")
	if text := p.find("[name=text]", "^").MustText(); text != "" {
		t.Errorf("the text filter still has %q", text)
	}
}

func TestTextIsSoughtInBodiesAndLogs(t *testing.T) {
	p := newTab(t)
	p.open(synthetic(t, "plain", 1, 300)) // its details are in several chunks
	all := p.find("output", "events").MustText()
	for _, c := range []struct{ text, shown string }{
		{"UNCHANGED unchanged", "unchanged unchanged"},
		{"reconciled object-49", "reconciled object-49"},
		{"nowhere", "No event fits"},
	} {
		p.find("[name=text]", "^").MustInput(c.text)
		p.wantAddress("text=" + strings.ReplaceAll(c.text, " ", "+"))
		p.find(".details", c.shown)
		if got := p.find("output", "events").MustText(); got == all {
			t.Errorf("%q leaves all %s", c.text, got)
		}
		p.find("[name=clear]", "^").MustClick()
		p.find("output", "^"+all)
	}
}

func TestANarrowScreen(t *testing.T) {
	p := newTab(t)
	p.open(synthetic(t, strings.Repeat("unbroken", 12), 8, 10))
	p.find(".details", "Nearby logs")
	p.wantNoSideScroll()
	p.Timeout(patience).MustElementR("nav a", "explored").MustClick()
	p.find(".grid td", "✕")
	p.wantNoSideScroll()
}
