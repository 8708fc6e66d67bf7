package fault

import (
	"cmp"
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// A Call is one request on its way to a server.
type Call struct {
	Request history.Request
	// Send delivers the request, whether or not its caller is still there.
	Send func() (*Reply, history.Answer)
	// Stream is set if the reply may never end. Only a fault of the network strikes such a call.
	Stream bool
	// Awaited is set if the caller waits for the stream's end, so that it counts as answered only then.
	Awaited bool
	// MakeUp builds the server's kind of reply for a fault.
	MakeUp func(code int, f *scenario.Fault) *Reply
	// Compete makes a rival write to the same object. Only API requests have it.
	Compete func()
}

// A Reply is a whole HTTP response. Nil means that the connection is dropped.
type Reply struct {
	Code   int
	Header http.Header
	Body   []byte
	// Stream, if set, is the response itself, whose body has yet to be read.
	Stream *http.Response
}

// Handle carries a call through the faults, and records it. ctx ends when the caller hangs up.
func (e *Engine) Handle(ctx context.Context, call Call) *Reply {
	r := call.Request
	struck := e.strike(&r, func(a *armed) bool {
		return a.Match.Target() != scenario.OnWatch && !a.Do.NeedsAnswer() && (a.Network || !call.Stream) &&
			(cmp.Or(a.Then, a.Do) != scenario.Conflict || r.CarriesVersion())
	})
	if struck != nil {
		r.Fault = struck.Name
	}
	r = e.log.Arrived(r)
	e.observe(&r)
	if r.Actor == history.Controller {
		if lag := e.Jitter.Draw(r.Action(), requestJitter); lag > 0 && !call.Stream {
			e.log.Sleep(ctx, e.log.Now()+lag, nil)
		}
	}

	_, before := e.lastInner()
	reply, answer := e.perform(ctx, call, &r, struck)
	if fault, after := e.lastInner(); after > before && passesOnFailure(&r, answer) {
		r.Fault, answer.Injected = fault, true // or the controller would be blamed for the refusal
	}
	answered := sync.OnceFunc(func() {
		if reply != nil && e.hooks.Answering != nil {
			e.hooks.Answering(&r, len(reply.Body))
		}
		// The log comes first, so that a fault waiting for this answer fires after it.
		e.log.Answered(r, answer)
		r.Answer = &answer
		e.observe(&r)
	})
	if call.Awaited && reply != nil && reply.Stream != nil {
		context.AfterFunc(ctx, answered)
		onServerEnd(reply.Stream, answered)
	} else {
		answered()
	}
	return reply
}

// passesOnFailure reports whether the API server failed because a call that it made did.
func passesOnFailure(r *history.Request, a history.Answer) bool {
	return r.ToAPI() && !a.Injected && a.Code >= http.StatusBadRequest &&
		(a.Cause == history.WebhookDown || r.Subresource == "proxy" || r.Subresource == "log")
}

func (e *Engine) perform(ctx context.Context, call Call, r *history.Request, a *armed) (*Reply, history.Answer) {
	var action scenario.Action
	if a != nil {
		action = a.Do
	}
	if action == scenario.Hold || action == scenario.Delay {
		if a.OnReply {
			return e.answerLate(ctx, call, r, a)
		}
		if !a.wait(ctx, e.log, e.log.Now()) {
			return nil, history.Answer{Injected: true}
		}
		action = a.Then
	}
	switch action {
	case scenario.Reject, scenario.Respond, scenario.CrashBefore:
		return e.spoil(call, a, action, history.Answer{})
	case scenario.Conflict:
		call.Compete()
	}

	reply, answer := call.Send()
	if r.Learn(answer); call.Stream {
		return reply, answer
	}
	if !action.NeedsAnswer() {
		if a = e.strikeAnswered(*r, answer); a == nil {
			return reply, answer
		}
		r.Fault, action = a.Name, a.Do
	}
	if a.OnReply && reply != nil {
		call.MakeUp = keeping(reply, call.MakeUp)
	}
	return e.spoil(call, a, action, answer)
}

// strikeAnswered spares a request that the server refused, as there is no success
// to lose, unless the fault's `where` reads the answer and so chooses for itself.
func (e *Engine) strikeAnswered(r history.Request, answer history.Answer) *armed {
	r.Answer = &answer
	succeeded := answer.Code >= 200 && answer.Code < 300
	return e.strike(&r, func(a *armed) bool {
		// The request that `after` waited for does not come after itself.
		return a.Do.NeedsAnswer() && r.ID > a.trigger && (succeeded || a.OnReply || a.Match.NeedsAnswer())
	})
}

// spoil puts a fault's reply, or none, in the place of the true one.
func (e *Engine) spoil(call Call, a *armed, action scenario.Action, truth history.Answer) (*Reply, history.Answer) {
	answer := history.Answer{Injected: true, Changed: truth.Changed, Version: truth.Version}
	if call.Request.ToAPI() {
		answer.Reply = truth.Reply // what went with a collection is gone, whatever the caller is told
	}
	if action.Crashes() {
		var back <-chan struct{}
		if a.For > 0 {
			back = a.ended
		}
		e.hooks.Crash(call.Request.Controller, call.Request.Replica, back)
		return nil, answer
	}
	if a.Reset {
		return nil, answer
	}
	answer.Code = cmp.Or(a.Code, http.StatusInternalServerError)
	if action == scenario.Respond {
		answer.Code = cmp.Or(a.Code, http.StatusOK)
	}
	return call.MakeUp(answer.Code, a.Fault), answer
}

// wait sits out a hold, or a delay of something that arrived at a given time.
// It reports false if ctx ended first.
func (a *armed) wait(ctx context.Context, log *history.Log, arrived time.Duration) bool {
	if a.Do == scenario.Delay {
		log.Sleep(ctx, arrived+a.DelayBy(), a.ended)
	} else {
		select {
		case <-a.ended:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
