package advice

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

func TestErrorLoop(t *testing.T) {
	failing := timeline{sent("get pods p", history.Answer{Code: 500, Message: "no"})}.times(5)
	var logs []history.LogLine
	for i := range 5 {
		logs = append(logs, history.LogLine{At: time.Duration(i+1) * time.Second, Text: fmt.Sprintf("10:00:0%d ERROR Reconciler error id=a%d", i, i)})
	}
	for name, tc := range map[string]struct {
		timeline timeline
		logs     []history.LogLine
		want     string
	}{
		"requests":       {failing, nil, "get pods p failed 5 times, last with 500: no"},
		"recovered":      {failing.then(sent("get pods p", accepted)), nil, ""},
		"stopped trying": {failing.then(timeline{pause}.times(4)...), nil, ""},
		"looks for it":   {timeline{sent("get pods p", history.Answer{Code: 404})}.times(5), nil, ""},
		"the log":        {timeline{pause}.times(5), logs, "its log keeps saying: 10:00:00 ERROR"},
		"progress since": {timeline{pause}.times(5).then(sent("update pods p", history.Answer{Code: 200, Changed: true})), logs, ""},
	} {
		if got := strings.Join(ErrorLoop(tc.timeline.history(), tc.logs), ""); !strings.Contains(got, tc.want) || (got == "") != (tc.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
