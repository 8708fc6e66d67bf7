package browser

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"
)

// inEveryLook opens a report wide and narrow, and judges each light and dark. visit must use only the keyboard.
func inEveryLook(t *testing.T, out string, visit func(tab)) {
	shared := newTab(t)
	for _, width := range []int{1280, 390} {
		t.Run(fmt.Sprint(width), func(t *testing.T) {
			p := shared.in(t)
			p.MustSetViewport(width, 860, 1, false)
			p.open(out)
			visit(p)
			p.wantReadable("")
		})
	}
}

func (p tab) prefer(scheme string) {
	must(p.t, proto.EmulationSetEmulatedMedia{Features: []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}.Call(p))
}

// flaws lists what is wrong with the page as it stands: a sideways scroll, a label of the timeline that is cut or covered,
// the wrong scheme, or text too pale for its background.
const flaws = `() => {
	const found = new Set(), root = document.documentElement;
	if (root.scrollWidth > root.clientWidth) found.add("the page scrolls sideways");
	const labels = [];
	for (const e of document.querySelectorAll("section:not([hidden]) .lanes *")) {
		if (e.childElementCount > 0 || !e.textContent || !e.checkVisibility()) continue;
		const range = new Range(), lanes = e.closest(".lanes").getBoundingClientRect();
		range.selectNodeContents(e);
		const box = range.getBoundingClientRect();
		if (e.scrollWidth > e.clientWidth || box.left < lanes.left || box.right > lanes.right) found.add(e.textContent + " is cut");
		for (const [text, other] of labels) {
			if (box.left < other.right && other.left < box.right && box.top < other.bottom && other.top < box.bottom) found.add(e.textContent + " covers " + text);
		}
		labels.push([e.textContent, box]);
	}
	const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true}), known = new Map();
	const luminance = (colour) => {
		if (!known.has(colour)) {
			canvas.fillStyle = colour;
			canvas.fillRect(0, 0, 1, 1);
			const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((c) => ((c / 255 + 0.055) / 1.055) ** 2.4);
			known.set(colour, 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05);
		}
		return known.get(colour);
	};
	const behind = (e) => ((colour) => (/rgba|\//.test(colour) ? behind(e.parentElement) : colour))(getComputedStyle(e).backgroundColor);
	if (luminance(behind(document.body)) < 0.5 !== matchMedia("(prefers-color-scheme: dark)").matches) found.add("the scheme is not the system's");
	for (const e of document.querySelectorAll("body *")) {
		if (![...e.childNodes].some((n) => n.nodeType === Node.TEXT_NODE && n.data.trim()) || !e.checkVisibility()) continue;
		const ratio = luminance(getComputedStyle(e).color) / luminance(behind(e));
		if (Math.max(ratio, 1 / ratio) < 4) found.add(e.tagName + "." + e.className + " has too little contrast");
	}
	return [...found].join("; ");
}`

// wantReadable looks in the dark and in the light. Its screenshots are named for the test and a part.
func (p tab) wantReadable(part string) {
	p.t.Helper()
	for _, scheme := range []string{"dark", "light"} {
		p.prefer(scheme)
		p.shoot(strings.ReplaceAll(p.t.Name(), "/", "-") + part + "-" + scheme)
		if found := p.MustEval(flaws).Str(); found != "" {
			p.t.Errorf("in the %s: %s", scheme, found)
		}
	}
}

// see is find for what must not be folded away.
func (p tab) see(selector, pattern string) {
	p.t.Helper()
	if !p.find(selector, pattern).MustEval(`() => this.checkVisibility()`).Bool() {
		p.t.Errorf("the %s that has %s is not on show", selector, pattern)
	}
}

// says checks text outside the sections.
func (p tab) says(selector, want string) {
	p.t.Helper()
	if got := p.MustEval(`s => [...document.querySelectorAll(s)].map(e => e.innerText).join("\n")`, selector).Str(); !strings.Contains(got, want) {
		p.t.Errorf("want %q in %s, got %q", want, selector, got)
	}
}

// tabTo presses Tab until the focus, which must show, is on an element that has a text.
func (p tab) tabTo(selector, text string) {
	p.t.Helper()
	const there = `(s, text) => { const e = document.activeElement; return e.matches(s) && e.textContent.includes(text) && getComputedStyle(e).outlineStyle !== "none" }`
	for range 80 {
		if p.Keyboard.MustType(input.Tab); p.MustEval(there, selector, text).Bool() {
			return
		}
	}
	p.t.Fatalf("Tab does not reach a %s that has %q", selector, text)
}

func (p tab) press(selector, text string) {
	p.t.Helper()
	p.tabTo(selector, text)
	p.Keyboard.MustType(input.Enter)
}

// copy presses the next such button, and returns the clipboard.
func (p tab) copy(selector, text string) string {
	p.t.Helper()
	permissions := []proto.BrowserPermissionType{proto.BrowserPermissionTypeClipboardReadWrite, proto.BrowserPermissionTypeClipboardSanitizedWrite}
	must(p.t, proto.BrowserGrantPermissions{Permissions: permissions}.Call(p.Browser()))
	p.MustEval(`() => navigator.clipboard.writeText("")`)
	p.press(selector, text)
	p.see("[role=status]", "Copied")
	return p.MustEval(`() => navigator.clipboard.readText()`).Str()
}
