package advice

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
)

// loopAfter is how many like errors make a loop.
const loopAfter = 5

var (
	// errorLine fits zap, klog, logrus, slog, Python's logging and Rust's tracing.
	errorLine = regexp.MustCompile(`(^|[\s\[])ERROR\b|^E\d{4} |level"?[=:] ?"?(?i:error)\b`)
	// varying is what differs between two lines of one error: times, counts and ids.
	varying = regexp.MustCompile(`[\w-]*\d[\w-]*`)
)

// ErrorLoop has a warning if the controller was still going round a loop of errors when the run ended.
func ErrorLoop(h *history.History, logs []history.LogLine) []string {
	// What the controller has done, or a fault has done to it, since an error may have ended the loop.
	var progress time.Duration
	for _, e := range h.Entries {
		if r := e.Request; e.Disturbs() || r != nil && r.Answer != nil && !r.Chatter() && (r.Answer.Injected || r.Answer.Changed) {
			progress = e.At
		}
	}
	goesOn := func(times []time.Duration) bool {
		n := len(times)
		return n >= loopAfter && times[n-1] > progress && h.End-times[n-1] < (times[n-1]-times[n-2])*3
	}
	for _, streak := range oracle.Streaks(h, func(e history.Entry) (counts, fails bool) {
		// A 404 or a 409 may be just what the controller wanted to know.
		code := e.Request.Answer.Code
		return true, code >= http.StatusBadRequest && code != http.StatusNotFound && code != http.StatusConflict
	}) {
		var times []time.Duration
		for _, r := range streak {
			times = append(times, r.Answer.At)
		}
		if last := streak[len(streak)-1]; goesOn(times) {
			return []string{fmt.Sprintf("the controller ends in a loop of errors: %s failed %d times, last with %d: %s",
				last, len(streak), last.Answer.Code, history.Shorten(last.Answer.Why(), 300))}
		}
	}
	seen := map[string][]time.Duration{}
	for _, line := range slices.Backward(logs) {
		if line.At > h.End || !errorLine.MatchString(line.Text) {
			continue
		}
		key := varying.ReplaceAllString(line.Text, "")
		if seen[key] = append([]time.Duration{line.At}, seen[key][:min(len(seen[key]), loopAfter)]...); len(seen[key]) == loopAfter && goesOn(seen[key]) {
			return []string{"the controller ends in a loop of errors; its log keeps saying: " + history.Shorten(line.Text, 500)}
		}
	}
	return nil
}
