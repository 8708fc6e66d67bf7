package fault

import (
	"context"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// answerLate delivers a call at once, and holds or delays its reply.
func (e *Engine) answerLate(ctx context.Context, call Call, r *history.Request, a *armed) (*Reply, history.Answer) {
	reply, answer := call.Send()
	if r.Learn(answer); !a.wait(ctx, e.log, e.log.Now()) {
		reply, answer.Code, answer.Injected = nil, 0, true
	}
	return reply, answer
}

// keeping makes up replies that have the true body, where the fault gives none.
func keeping(truth *Reply, makeUp func(int, *scenario.Fault) *Reply) func(int, *scenario.Fault) *Reply {
	return func(code int, f *scenario.Fault) *Reply {
		reply := makeUp(code, f)
		if f.Body == nil {
			reply.Body = truth.Body
		}
		return reply
	}
}
