// Package outside stands in for all that a controller talks to but the API server: outside
// services, and the programs in pods. Calls go through the fault engine, and into the history.
package outside

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/dynamic"

	"github.com/unsettle-k8s/unsettle/internal/backend/certs"
	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// parts gives a service what each key of its fake declares.
var parts = []func(*Services, *service) error{addBroker, addHTTP, addRules, addGRPC, addRoster, addProgram}

// Options describe the fakes of one run.
type Options struct {
	Fakes []scenario.Fake
	// Listen gives a fake's own listener.
	Listen func(name string) (net.Listener, error)
	Engine *fault.Engine
	Log    *history.Log
	// Cluster is where Services, pods and their certificates are looked up.
	Cluster Cluster
	// API is the loopback address at which controllers reach the API server.
	API string
	// CA issues the other certificates.
	CA certs.Pair
	// Dir is where programs run, and Home a folder for their files.
	Dir, Home string
	// AsAgent is the client with which agents write. Without one, they do nothing.
	AsAgent dynamic.Interface
	// Abort is told of a mistake in a rule, and of a program that cannot go on.
	Abort func(error)
	// OnCrash is called when a pod's program has ended by itself. See Crashed.
	OnCrash func()
}

// Services are the fakes of one run.
type Services struct {
	Options
	services []*service
	server   *http.Server
	// callers feeds the server.
	callers *queue
	madeUp  addressBook
	// connecting counts the callers that wait for a name, a certificate or a program's reply.
	connecting atomic.Int32
	// programs has each *program that runs, and crashed the UID of each pod whose own has ended.
	programs, crashed sync.Map

	// open ends with Close.
	open  context.Context
	close context.CancelFunc
}

// A service is one fake, with the parts that it has.
type service struct {
	scenario.Fake
	address string

	handler handler
	routes  []*route
	rules   *rules
	grpc    http.Handler
	roster  *roster
	// program is the one for all of its pods. listened is set once that of any pod has taken a connection.
	program  *program
	listened atomic.Bool
	// states are merged into the one that CEL sees.
	states []func() any
	change func(*scenario.FakeChange) error

	// mu keeps the recorded states in the order in which they arose.
	mu       sync.Mutex
	recorded map[string]any
}

// Start serves each fake at its own address. It gives up if ctx ends.
func Start(ctx context.Context, options Options) (*Services, error) {
	all := &Services{Options: options}
	all.open, all.close = context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, all.close)()
	all.startServer()
	listeners := make([]net.Listener, len(all.Fakes))
	for i, fake := range all.Fakes {
		s := &service{Fake: fake}
		all.services = append(all.services, s)
		var err error
		for _, add := range parts {
			if err == nil {
				err = add(all, s)
			}
		}
		if err == nil {
			listeners[i], err = all.Listen(fake.Name)
		}
		if err != nil {
			all.Close()
			return nil, fmt.Errorf("starting the fake %s: %w", fake.Name, err)
		}
		s.address = listeners[i].Addr().String()
		all.recordState(s)
	}
	for i, s := range all.services {
		go all.acceptAt(listeners[i], s)
		if s.roster != nil {
			go all.followPods(s)
		}
	}
	return all, nil
}

// Close drops every connection, and ends the programs.
func (all *Services) Close() {
	all.close()
	_ = all.server.Close() // it can only fail to close the listener
	for _, s := range all.services {
		s.mu.Lock() // a program may be starting
		defer s.mu.Unlock()
	}
	for p := range all.programs.Range {
		p.(*program).stop()
	}
}

// Working reports whether a fake has yet to react to a change or a caller, or has a program that is using, or waiting for, a core.
func (all *Services) Working() bool {
	if all == nil {
		return false
	}
	for p := range all.programs.Range {
		if p.(*program).Working() {
			return true
		}
	}
	return all.connecting.Load() > 0 || slices.ContainsFunc(all.services, func(s *service) bool {
		return s.roster != nil && s.roster.followed.Load() < int64(all.Log.Len())
	})
}

// Change carries out a step.
func (all *Services) Change(change *scenario.FakeChange) error {
	i := slices.IndexFunc(all.services, func(s *service) bool { return s.Name == change.Name })
	if i < 0 {
		return fmt.Errorf("there is no fake named %q", change.Name)
	}
	s := all.services[i]
	s.mu.Lock()
	defer s.mu.Unlock()
	defer all.recordState(s)
	if change.Rule != "" {
		return s.rules.change(change.RuleChange)
	}
	if change.Set != nil {
		return all.changeState(s, change)
	}
	return s.change(change)
}

// recordState adds the fake's state to the history if it changed, and reports whether it did.
func (all *Services) recordState(s *service) bool {
	state := map[string]any{}
	for _, part := range s.states {
		text, _ := json.Marshal(part()) // states are plain data
		for key, value := range fault.Decode(text).(map[string]any) {
			state[key] = value
		}
	}
	if reflect.DeepEqual(state, s.recorded) {
		return false
	}
	s.recorded = state
	all.Log.Add(history.Entry{Fake: &history.Fake{Name: s.Name, State: state}})
	return true
}

// A refusal is why a call reached no fake.
type refusal string

const (
	noFake      refusal = "no fake answers this call, and nothing is forwarded"
	nothingIsUp refusal = "no pod is up there"
)

func (r refusal) Error() string { return "unsettle: " + string(r) }

// refuse records a call past the faults, which must not be spent on one that no fake would have answered.
func (all *Services) refuse(r history.Request, code int, why refusal) {
	r.Actor, r.Unanswered = history.Controller, why != nothingIsUp
	all.Log.Answered(all.Log.Arrived(r), history.Answer{Code: code, Message: string(why)})
}
