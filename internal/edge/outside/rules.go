package outside

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// rules answer for the programs in a fake's pods. The service's lock guards them.
type rules struct {
	by map[history.Protocol][]scenario.Rule
	// ran has the rules that another comes after, and whether each has answered.
	ran map[string]bool
}

func addRules(_ *Services, s *service) error {
	s.rules = &rules{
		by:  map[history.Protocol][]scenario.Rule{history.Exec: slices.Clone(s.Exec), history.Logs: slices.Clone(s.Logs)},
		ran: map[string]bool{},
	}
	for _, rule := range slices.Concat(s.Exec, s.Logs) {
		if rule.After != "" {
			s.rules.ran[rule.After] = false
		}
	}
	if len(s.rules.ran) > 0 {
		s.states = append(s.states, func() any { return map[string]any{"ran": s.rules.ran} })
	}
	return nil
}

func (r *rules) change(change scenario.RuleChange) error {
	for _, list := range r.by {
		if i := slices.IndexFunc(list, func(rule scenario.Rule) bool { return rule.Name == change.Rule }); i >= 0 {
			list[i].Output = *change.Output
			return nil
		}
	}
	return fmt.Errorf("there is no rule named %q", change.Rule)
}

// fitting lists, in order, the rules that fit a call but for its input and their `when`.
func (s *service) fitting(r *history.Request) (rules []scenario.Rule) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, rule := range s.rules.by[r.Protocol] {
		if scenario.Glob(rule.Pod, r.Name) && scenario.Glob(rule.Container, r.Container) &&
			rule.Command.Fits(strings.Join(r.Command, " ")) && (rule.After == "" || s.rules.ran[rule.After]) {
			rules = append(rules, rule)
		}
	}
	return rules
}

// ask answers an exec or a request for a log by the first rule that fits. It returns nil, and
// no error, if the connection is to be dropped. input may be called many times.
func (n nodeAPI) ask(ctx context.Context, pod *corev1.Pod, r history.Request, input func() string) (*scenario.Output, error) {
	var first string
	for _, s := range n.services {
		if s.Pods == nil || !s.Pods.Fits(pod) {
			continue
		}
		if first == "" {
			first = s.Name
		}
		for _, rule := range s.fitting(&r) {
			if rule.Stdin != "" {
				r.Object = input()
			}
			if rule.Stdin != "" && !rule.Stdin.Fits(strings.TrimSpace(input())) {
				continue
			}
			s.mu.Lock()
			sc := n.scopeOfCall(s, pod, &r)
			fits := sc.holds(rule.When)
			s.mu.Unlock()
			if fits {
				r.Fake, r.Op = s.Name, rule.Name
				return outputOf(n.Engine.Handle(ctx, fault.Call{
					Request: r, MakeUp: makeUpOutput, Send: func() (*fault.Reply, history.Answer) { return sc.follow(rule) },
				}))
			}
		}
	}
	r.Fake = first
	n.refuse(r, noFake.code(), noFake)
	return nil, noFake
}

func (sc scope) follow(rule scenario.Rule) (*fault.Reply, history.Answer) {
	s := sc.s
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, awaited := s.rules.ran[rule.Name]; awaited {
		s.rules.ran[rule.Name] = true
	}
	sc.assign(rule.Pos, rule.Set)
	rule.Stdout, rule.Stderr = sc.expandText(rule.Pos, rule.Stdout), sc.expandText(rule.Pos, rule.Stderr)
	body, _ := json.Marshal(rule.Output) // it is plain data
	return &fault.Reply{Code: http.StatusOK, Body: body}, history.Answer{Code: http.StatusOK, Changed: sc.all.recordState(s), Reply: fault.Decode(body)}
}

// makeUpOutput takes a body that is text for the standard output.
func makeUpOutput(code int, f *scenario.Fault) *fault.Reply {
	if code >= http.StatusBadRequest {
		return fault.MakeUpText(code, f)
	}
	reply := fault.MakeUpJSON(code, f)
	if text, ok := f.Body.(string); ok {
		reply.Body, _ = json.Marshal(scenario.Output{Stdout: text}) // it is plain data
	}
	return reply
}

// A failure is a reply that a fault put in the place of an output.
type failure struct{ *fault.Reply }

func (f failure) Error() string { return string(f.Body) }

func outputOf(reply *fault.Reply) (output *scenario.Output, err error) {
	switch {
	case reply == nil:
		return nil, nil
	case reply.Code >= http.StatusBadRequest:
		return nil, failure{reply}
	}
	err = json.Unmarshal(reply.Body, &output)
	return output, err
}
