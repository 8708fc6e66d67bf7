package campaign

import (
	"cmp"
	"context"
	"fmt"

	"github.com/unsettle-k8s/unsettle/internal/cover"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search"
	"github.com/unsettle-k8s/unsettle/internal/search/corpus"
	"github.com/unsettle-k8s/unsettle/internal/search/hunt"
)

// build is equal for hunts in which the same story has the same verdict, or is "".
func (c *Campaign) build(ctx context.Context) string {
	if c.Hunt.OnBase != nil {
		return "" // each story must be compared anew
	}
	if !c.Loop.Until.IsZero() {
		var cancel func()
		ctx, cancel = context.WithDeadline(ctx, c.Loop.Until)
		defer cancel()
	}
	starts := c.Hunt.Starts
	starts.Known = nil
	identity := c.Pool.Identify(ctx, starts.Sources())
	if identity == "" {
		return ""
	}
	return buildKey(identity, starts.Samples, c.Loop.Masks)
}

func buildKey(identity string, samples scenario.Objects, masks history.Ignored) string {
	for _, sample := range samples {
		identity += fmt.Sprint(sample.Object)
	}
	return string(corpus.KeyOf(fmt.Sprintf("%s %q", identity, masks)))
}

// remember saves a finding for the next hunt to check.
func (c *Campaign) remember(f *search.Finding) error {
	if f.Known != "" || f.Perhaps != "" {
		return nil
	}
	text, err := f.Text("")
	if err != nil {
		return err
	}
	kept := corpus.Finding{Finding: coverage.Finding(shown(f)), Source: f.Source(), Text: text}
	kept.File, kept.Run = "", ""
	c.Hunt.Corpus.Change(func(contents *corpus.Contents) { contents.Findings[f.Name] = kept })
	return c.Hunt.Corpus.Save()
}

// closeCorpus gives the report the code that all hunts on this build have reached, and saves what only the end of this one shows.
func (c *Campaign) closeCorpus(r hunt.Result) {
	h := c.Report.Hunt
	profile, err := c.Pool.Meter.Profile()
	if err != nil {
		h.Remarks = append(h.Remarks, "there is no code coverage: "+err.Error())
	}
	c.Hunt.Corpus.Change(func(contents *corpus.Contents) {
		code := corpus.KeyOf(cover.Profile{Code: profile.Code}.String())
		// A hunt that was killed has left no key.
		if len(profile.Code) > 0 && cmp.Or(contents.Code, code) == code {
			profile.Reached = profile.Reached.With(contents.Reached)
		}
		if len(profile.Code) > 0 {
			contents.Code, contents.Reached = code, profile.Reached
		}
	})
	h.SetProfile(profile)
	for _, f := range r.Findings {
		c.unsaved = cmp.Or(c.unsaved, c.remember(f))
	}
	c.unsaved = cmp.Or(c.unsaved, c.Hunt.Corpus.Save())
}
