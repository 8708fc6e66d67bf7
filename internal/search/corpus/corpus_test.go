package corpus

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/cover"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
)

var whole coverage.Shard

func saved(t *testing.T, out string, shard coverage.Shard, entries map[Key]Entry) {
	t.Helper()
	c, _ := Open(out, shard, "build", false)
	c.Change(func(contents *Contents) {
		contents.Entries, contents.Reached = entries, cover.Of(shard.Index)
		contents.Findings["bug"] = Finding{Text: "steps: []"}
	})
	if err := c.Save(); err != nil {
		t.Fatal(err)
	}
}

var passed = &coverage.Story{Outcome: coverage.Passed}

func TestNoVerdictOutlivesItsBuild(t *testing.T) {
	out := t.TempDir()
	saved(t, out, whole, map[Key]Entry{"first": {Story: passed, Next: map[Key]int{"novel": 0}}, "novel": {Story: passed, Novel: true}, "dull": {Story: passed}})
	if same, _ := Open(out, whole, "build", false); same.Earlier.Entries["dull"].Story == nil || len(same.Earlier.Findings) != 1 {
		t.Errorf("the same build has %+v", same.Earlier)
	}
	if afresh, _ := Open(out, whole, "build", true); len(afresh.Earlier.Entries) > 0 {
		t.Errorf("a fresh start has %+v", afresh.Earlier)
	}
	for _, build := range []string{"another", ""} {
		c, _ := Open(out, whole, build, false)
		for key, goesFirst := range map[Key]bool{"first": true, "novel": true, "dull": false} {
			if e := c.Earlier.Entries[key]; !e.Stale || e.Story != nil || e.Novel != goesFirst {
				t.Errorf("on the build %q, %s is %+v", build, key, e)
			}
		}
		if len(c.Earlier.Findings) > 0 || c.Earlier.Reached.Exceeds(cover.Blocks{}) {
			t.Errorf("the build %q has %+v", build, c.Earlier)
		}
	}
}

func TestWhatCannotBeReadIsSetAside(t *testing.T) {
	for text, why := range map[string]string{
		"": "damaged", `{"formatVersion": 1, "entries": {"a`: "damaged", "[]": "damaged", "{}": "no corpus",
		`{"formatVersion": 2, "entries": []}`: "newer unsettle",
	} {
		out := t.TempDir()
		file := filepath.Join(out, Folder, "all.json")
		if err := replace(file, []byte(text)); err != nil {
			t.Fatal(err)
		}
		c, remarks := Open(out, whole, "build", false)
		if len(remarks) != 1 || !strings.Contains(remarks[0], why) || c.Save() != nil {
			t.Errorf("%q: got %q", text, remarks)
		}
		if kept, err := os.ReadFile(file + ".unread"); err != nil || string(kept) != text {
			t.Errorf("%q was not kept: %v", text, err)
		}
	}
}

func TestAKillWhileSavingLeavesTheOldFile(t *testing.T) {
	out := t.TempDir()
	saved(t, out, whole, map[Key]Entry{"a": {Story: passed}})
	if err := os.WriteFile(filepath.Join(out, Folder, "all.json.partial"), []byte(`{"form`), 0o600); err != nil {
		t.Fatal(err)
	}
	if c, remarks := Open(out, whole, "build", false); len(remarks) > 0 || len(c.Earlier.Entries) != 1 {
		t.Errorf("got %+v and %q", c.Earlier, remarks)
	}
}

func TestShardsMerge(t *testing.T) {
	out, parts := t.TempDir(), []string{t.TempDir(), t.TempDir()}
	saved(t, parts[0], coverage.Shard{Index: 1, Count: 2}, map[Key]Entry{"a": {Story: passed, Next: map[Key]int{"b": 1, "c": 3}}})
	saved(t, parts[1], coverage.Shard{Index: 2, Count: 2}, map[Key]Entry{"b": {Story: passed}})
	if err := Gather(out, parts); err != nil {
		t.Fatal(err)
	}
	c, _ := Open(out, whole, "build", false)
	if rank, untried := c.Earlier.Untried(map[Key]int{"a": 0}); !untried || rank != 3 || !c.Earlier.Reached.Has(1) || !c.Earlier.Reached.Has(2) {
		t.Errorf("the next rank is %d in %+v", rank, c.Earlier)
	}
}
