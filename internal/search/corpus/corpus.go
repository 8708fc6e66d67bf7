// Package corpus is what a hunt leaves to the next: which stories it tried, what came of them and what they led to.
// A story is known by a digest of its name, and is made again from the samples. So a corpus holds no secret, and fits any version of them.
package corpus

import (
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"slices"
	"sync"

	"github.com/unsettle-k8s/unsettle/internal/cover"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
)

// A Key stands for a text.
type Key string

// KeyOf returns that of a text.
func KeyOf(text string) Key {
	sum := sha256.Sum256([]byte(text))
	return Key(base64.RawURLEncoding.EncodeToString(sum[:9]))
}

// An Entry is a story that was tried, or other work that led to stories.
type Entry struct {
	// Story is nil for such other work.
	Story *coverage.Story `json:"story,omitempty"`
	// Cause is the first symptom, if the story did not pass.
	Cause Key `json:"cause,omitempty"`
	// Novel is set if it made the controller do something new.
	Novel bool `json:"novel,omitempty"`
	// Next has the rank of each entry that it led to.
	Next map[Key]int `json:"next,omitempty"`
	// Stale is set if it was tried on another build. Novel then says whether it led to anything, and the rest is gone.
	Stale bool `json:"stale,omitempty"`
}

// A Finding is one that can be checked again.
type Finding struct {
	coverage.Finding
	// Source is the ID of the sample or the scenario that it came from, and Text its file.
	Source string `json:"source"`
	Text   string `json:"text"`
}

// Contents are all that is known of one build.
type Contents struct {
	FormatVersion int `json:"formatVersion"`
	// Build is equal where the controllers, the manifests, the samples and the harness are. It is "" if that cannot be told.
	Build    string             `json:"build"`
	Entries  map[Key]Entry      `json:"entries"`
	Findings map[string]Finding `json:"findings"`
	// Seen has the things that the controller has done, and Reached the blocks that have run of the code with the key Code.
	Seen    map[Key]bool     `json:"seen"`
	Code    Key              `json:"code,omitempty"`
	Reached cover.Blocks     `json:"reached"`
	Fields  []coverage.Field `json:"fields"`
}

func newContents(build string) Contents {
	return Contents{FormatVersion: FormatVersion, Build: build, Entries: map[Key]Entry{}, Findings: map[string]Finding{}, Seen: map[Key]bool{}}
}

// absorb adds what another hunt has left. Of another build, only the order of the stories is worth anything.
func (c *Contents) absorb(other Contents) {
	if c.Build == "" || other.Build != c.Build {
		other = other.stale()
	}
	for key, entry := range other.Entries {
		have, known := c.Entries[key]
		if !known || have.Stale && (!entry.Stale || entry.Novel) || len(entry.Next) > len(have.Next) {
			c.Entries[key] = entry
		}
	}
	maps.Copy(c.Findings, other.Findings)
	maps.Copy(c.Seen, other.Seen)
	if c.Code == "" || c.Code == other.Code {
		c.Code, c.Reached = other.Code, c.Reached.With(other.Reached)
	}
	c.Fields = coverage.MergeFields(c.Fields, other.Fields)
}

func (c Contents) stale() Contents {
	stale := newContents("")
	var leads func(key Key) bool
	leads = func(key Key) bool {
		entry, tried := c.Entries[key]
		if _, visited := stale.Entries[key]; tried && !visited {
			stale.Entries[key] = Entry{}
			stale.Entries[key] = Entry{Stale: true, Novel: slices.ContainsFunc(slices.Collect(maps.Keys(entry.Next)), leads) || entry.Novel || entry.Cause != ""}
		}
		return stale.Entries[key].Novel
	}
	for key := range c.Entries {
		leads(key)
	}
	return stale
}

// Untried returns the best rank among some entries, and those that they led to, that have yet to be tried.
func (c Contents) Untried(next map[Key]int) (best int, found bool) {
	visited := map[Key]bool{}
	var visit func(next map[Key]int)
	visit = func(next map[Key]int) {
		for key, rank := range next {
			entry, tried := c.Entries[key]
			switch {
			case visited[key]:
			case tried && !entry.Stale:
				visited[key] = true
				visit(entry.Next)
			case !found || rank < best:
				best, found = rank, true
			}
		}
	}
	visit(next)
	return best, found
}

// A Corpus is safe for concurrent use.
type Corpus struct {
	// Earlier is what other hunts have left. It does not change.
	Earlier Contents
	// path is "" for one that is not saved.
	path string

	mu  sync.Mutex
	now Contents
}

// New returns an empty one that is not saved.
func New() *Corpus { return &Corpus{Earlier: newContents(""), now: newContents("")} }

// Change lets a hunt add to it.
func (c *Corpus) Change(change func(*Contents)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.now)
}
