package escape

import "testing"

func TestHostileTextStaysText(t *testing.T) {
	for _, test := range []struct {
		name       string
		escape     func(string) string
		text, want string
	}{
		{"plain text", Terminal, "a::b\tü\n", "a::b\tü\n"},
		{"control characters", Terminal, "\x1b[2J\r\x00\u009b\u202e\u2028\xff", "\uFFFD[2J\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD"},
		{"a workflow command", Terminal, "::error::x\n \u00a0\t::stop-commands::y", ": :error::x\n \u00a0\t: :stop-commands::y"},
		{"an older command", Terminal, "x ##[error]y ##vso[task.complete]", "x ## [error]y ## vso[task.complete]"},
		{"a cell", Markdown, "a|b\n# c", `a\|b \# c`},
		{"markup", Markdown, "<img> ![a](b) `c` *d* &amp; @e $f$", "\\<img\\> \\!\\[a\\](b) \\`c\\` \\*d\\* \\&amp; \\@e \\$f\\$"},
		{"a bare link", Markdown, "https://a.example www.b.example", `https\://a.example www\.b.example`},
		{"a fence", Fenced, "```\n<b>\n", "``````text\n```\n<b>\n``````\n"},
		{"a span", Code, "a\n`b``", "``` a `b`` ```"},
		{"a sentence", Prose, `Pod/a's spec.x is "not so, yet", after 5m (twice).`, "`Pod/a's spec.x` is `\"not so, yet\"`, after 5m (twice)."},
		{"mentions and links", Prose, "ask @a about #1 or GH-2: www.b.example and :smile: <b>", "ask `@a` about `#1` or `GH-2`: `www.b.example` and `:smile`: `<b>`"},
		{"what is code already", Prose, "a ` <img> ` b", "a `<img>` b"},
		{"a lone tick", Prose, "a ` <img> b", "a `` ` <img> `` b"},
		{"brackets", Prose, `it fails (spec.x: Invalid value: "a b"), as f(x) does`, "it fails (`spec.x`: Invalid value: `\"a b\"`), as `f(x)` does"},
		{"a quotation that was cut short", Prose, `it is "long... for a Site`, "it is `\"long...` for a Site"},
		{"a plain title", Title, "Site's pods roll after spec.image changes", "Site's pods roll after spec.image changes"},
		{"a title with a mention", Title, "Site lacks @a", "Site lacks `@a`"},
		{"a message", CommandData, "5%0A\n::error::x\r", "5%250A%0A: :error::x\uFFFD"},
		{"a property", CommandProperty, "a,line=1::b\n", "a%2Cline=1%3A%3Ab%0A"},
	} {
		if got := test.escape(test.text); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
