package hunt

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/search"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
	"github.com/unsettle-k8s/unsettle/internal/state"
)

// A difference that so many stories have shown, and no clean run, is noise.
const mostTries = 2

// contrasts gather how the ends of stories differ from those on the base. They are safe for concurrent use.
type contrasts struct {
	mu      sync.Mutex
	stories int
	// withKind counts the stories in which both releases have an object of each kind.
	withKind map[string]int
	groups   map[string]*group
}

// A group is the differences in one field of one kind, or in whether one child exists.
type group struct {
	// stories counts those that showed it, and throughout those in which each object of the kind did.
	stories, throughout int
	tries               int
	beingTried          bool
	// confirmed is set once clean runs have shown it too.
	confirmed *coverage.Change
}

// A contrast is what differs at the end of one story, by the keys of the groups.
type contrast struct {
	differences map[string][]coverage.Change
	// objects counts those of each kind that both releases have.
	objects map[string]int
}

// contrastOf compares runs of one story. It reports false if one of them did not get to its end.
func contrastOf(t search.Trial, masks history.Ignored, own, base []*finished.Run) (c contrast, ok bool) {
	for _, r := range slices.Concat(own, base) {
		if r.Err != nil || r.History == nil || r.History.Ending != history.Quiet && oracle.Declined(r.History) == "" {
			return c, false
		}
		if _, failure := r.History.Failure(); failure != nil && failure.Declined == "" {
			return c, false
		}
	}
	if !slices.Equal(own[0].AllSymptoms(), base[0].AllSymptoms()) && len(own[0].Violations)+len(base[0].Violations) > 0 {
		return c, false // a finding tells of that
	}
	histories := func(runs []*finished.Run) []*history.History {
		return lists.Map(runs, func(r *finished.Run) *history.History { return r.History })
	}
	sample := own[0].Source.Sample
	secrets := redact.In(sample, own[0].History).With(base[0].History)
	c = contrast{differences: map[string][]coverage.Change{}, objects: map[string]int{}}
	if refused, was := oracle.Declined(own[0].History), oracle.Declined(base[0].History); refused != "" || was != "" {
		if refused != "" && was == "" {
			c.differences[t.Name()] = []coverage.Change{{Object: history.Label(t.Story.Subject.Unstructured), Refused: secrets.Text(refused)}}
		}
		return c, was == ""
	}

	masks = slices.Concat(masks, sample.Ignore, sample.Mask)
	noise := t.Noise.Learn(histories(base)...).Learn(histories(own)...)
	mine, theirs := state.Expect(histories(own), noise, masks), state.Expect(histories(base), noise, masks)
	end := mine.States[0]
	for _, label := range lists.Distinct(lists.Map(slices.Concat(end.Inputs, end.Children), end.Label)) {
		if theirs.States[0].Find(label) != nil {
			c.objects[state.Difference{Key: label}.Kind()]++
		}
	}
	for _, d := range mine.Contrast(theirs) {
		key := d.Kind() + " " + cmp.Or(d.Path(), d.Object())
		for _, input := range end.Inputs {
			key = strings.Replace(key, "/"+input.GetName(), "/*", 1)
		}
		change := coverage.Change{Object: secrets.Text(d.Object()), Field: secrets.Text(d.Path()), From: secrets.Text(shown(d.Want)), To: secrets.Text(shown(d.Have))}
		c.differences[key] = append(c.differences[key], change)
	}
	return c, true
}

func shown(value any) string {
	switch value {
	case nil:
		return ""
	case state.Exists:
		return state.Exists
	}
	return history.Show(value)
}

// contrast notes how a story's end differs from the base's, and reports whether that is in a way that no other has shown.
func (h *hunt) contrast(t search.Trial, r *finished.Run) (isNew bool) {
	seen, ok := contrastOf(t, h.search.Masks, []*finished.Run{r}, []*finished.Run{r.OnBase})
	if !ok {
		return false
	}
	open := h.contrasts.enter(seen)
	defer h.contrasts.release(open)
	for left := slices.Clone(open); len(left) > 0 && !h.search.Stopped(); {
		small := t.With(story.Shrink(t.Story, func(candidate story.Story) bool {
			return candidate.HasSamples() && !slices.Equal(candidate.Names(story.Disturbance), t.Story.Names(story.Disturbance)) &&
				h.contrastAfresh(t.With(candidate), 1).differences[left[0]] != nil
		}))
		confirmed := h.contrastAfresh(small, 2)
		if confirmed.differences == nil {
			break
		}
		h.contrasts.confirm(left[0], confirmed, redact.In(r.Source.Sample, nil).Text(small.Story.String()), len(small.Story.Names(story.Disturbance)) == 0)
		isNew = isNew || len(confirmed.differences) > 0
		left = lists.Drop(left[1:], func(key string) bool { return confirmed.differences[key] != nil })
	}
	return isNew
}

// contrastAfresh runs a story on both releases from a clean start, with nothing that would wait for a check.
func (h *hunt) contrastAfresh(t search.Trial, times int) contrast {
	t.Story.Checks = nil
	own, base := make([]*finished.Run, times), make([]*finished.Run, times)
	var running sync.WaitGroup
	for i := range times {
		running.Go(func() { own[i] = h.search.Look(t, nil) })
		running.Go(func() { base[i] = h.search.Look(h.search.Across(t), nil) })
	}
	running.Wait()
	c, _ := contrastOf(t, h.search.Masks, own, base)
	return c
}

// enter counts a story. It returns the groups that are now the caller's to confirm, until it releases them.
func (c *contrasts) enter(seen contrast) (open []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stories++
	for kind := range seen.objects {
		c.withKind[kind]++
	}
	for _, key := range slices.Sorted(maps.Keys(seen.differences)) {
		g, changes := cmp.Or(c.groups[key], &group{}), seen.differences[key]
		c.groups[key] = g
		g.stories++
		if len(changes) == seen.objects[state.Difference{Key: changes[0].Object}.Kind()] {
			g.throughout++
		}
		if g.confirmed == nil && !g.beingTried && g.tries < mostTries {
			g.beingTried, open = true, append(open, key)
		}
	}
	return open
}

func (c *contrasts) release(keys []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range keys {
		c.groups[key].beingTried = false
	}
}

// confirm takes in what clean runs have shown, when they were made for one group.
func (c *contrasts) confirm(tried string, clean contrast, when string, isPlain bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.groups[tried].tries++
	for key, changes := range clean.differences {
		if g := c.groups[key]; g != nil && (g.confirmed == nil || isPlain) {
			if g.confirmed = &changes[0]; !isPlain {
				g.confirmed.When = when
			}
		}
	}
}

// close lists the changes, those of the most stories first.
func (c *contrasts) close(base string) *coverage.Comparison {
	all := &coverage.Comparison{Base: base, Stories: c.stories, Changes: []coverage.Change{}}
	for _, key := range slices.Sorted(maps.Keys(c.groups)) {
		switch g := c.groups[key]; {
		case g.confirmed != nil:
			change := *g.confirmed
			change.Stories, change.Every = g.stories, change.Field != "" && change.When == "" && g.throughout == c.withKind[state.Difference{Key: change.Object}.Kind()]
			all.Changes = append(all.Changes, change)
		case g.tries == 0:
			all.Unconfirmed++
		}
	}
	slices.SortStableFunc(all.Changes, func(a, b coverage.Change) int { return b.Stories - a.Stories })
	return all
}
