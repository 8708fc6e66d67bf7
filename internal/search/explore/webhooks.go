package explore

import (
	"net/http"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// isWebhookPoint takes the calls that a webhook let pass, whoever's write they were for.
func isWebhookPoint(r *history.Request) bool {
	if r.Webhook == "" || r.Answer == nil || r.Answer.Code != http.StatusOK || r.Fault != "" || r.DryRun {
		return false
	}
	reply, _ := r.Answer.Reply.(map[string]any)
	return reply["allowed"] != false
}

// atWebhook fails no call whose failure the API server is told to ignore, as the
// object would rightly lack what the webhook adds.
func (p *planner) atWebhook(t target) {
	p.site = t.what
	fault := func(do scenario.Action) scenario.Fault { return scenario.Fault{Match: t.match, Skip: t.skip, Do: do} }
	for _, do := range []scenario.Action{scenario.Reject, scenario.LoseReply} {
		p.add(!t.call.FailsOpen, string(do), string(do)+" "+t.what, point{inject: fault(do), likelihood: fails})
	}
	slow := fault(scenario.Delay)
	slow.By = scenario.Duration(slowWrite / 2) // the shortest timeout of a webhook is a second
	p.add(true, "slow", "slow "+t.what, point{inject: slow, likelihood: slows})
}
