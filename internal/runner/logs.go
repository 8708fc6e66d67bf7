package runner

import (
	"cmp"
	"io"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

// openLog returns where the named process's output goes, over all of its lives. It stays in
// memory until the run is over, as only then is it known which values are secret.
func (r *run) openLog(name string) io.Writer {
	transcript := &history.Transcript{Process: name, Now: r.log.Now}
	r.onTearDown(func() {
		r.result.Logs = append(r.result.Logs, transcript.Lines()...)
		slices.SortStableFunc(r.result.Logs, func(a, b history.LogLine) int { return cmp.Compare(a.At, b.At) })
	})
	return transcript
}
