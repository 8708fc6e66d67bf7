package outside

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	_ "google.golang.org/grpc/encoding/gzip" // some clients compress
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	corev1 "k8s.io/api/core/v1"

	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/protoset"
)

// callKey has a grpcCall.
type callKey struct{}

// A grpcCall says how a call came, and for which pod, if any.
type grpcCall struct {
	history.Request
	pod *corev1.Pod
}

// A grpcFake has the methods that answer, by their paths.
type grpcFake struct {
	all     *Services
	s       *service
	set     *protoset.Set
	methods map[string][]method
}

type method struct {
	protoreflect.MethodDescriptor
	rule   scenario.Method
	status *status.Status
}

func addGRPC(all *Services, s *service) error {
	if s.GRPC == nil {
		return nil
	}
	data, err := os.ReadFile(s.GRPC.Descriptors.Abs)
	if err != nil {
		return err
	}
	g := grpcFake{all: all, s: s, methods: map[string][]method{}}
	if g.set, err = protoset.Parse(data); err != nil {
		return err
	}
	for _, m := range s.GRPC.Methods {
		descriptor, findErr := g.set.Find(m.Name)
		code, codeErr := protoset.Code(m.Error)
		if err := errors.Join(findErr, codeErr); err != nil {
			return err
		}
		path := protoset.Path(descriptor)
		g.methods[path] = append(g.methods[path], method{descriptor, m, status.New(code, m.Message)})
	}
	s.grpc = grpc.NewServer(grpc.UnknownServiceHandler(g.serve))
	return nil
}

// serve takes each message as a call, except where a stream of them has one reply.
func (g grpcFake) serve(_ any, stream grpc.ServerStream) error {
	r := stream.Context().Value(callKey{}).(grpcCall)
	if len(g.methods[r.Path]) == 0 {
		return g.refuse(r)
	}
	m := g.methods[r.Path][0]
	gathers, gathered := m.IsStreamingClient() && !m.IsStreamingServer(), []any{}
	for {
		message := dynamicpb.NewMessage(m.Input())
		switch err := stream.RecvMsg(message); {
		case errors.Is(err, io.EOF) && gathers:
			r.Object = gathered
			return g.answer(stream, r)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		if r.Object = fault.Decode(g.set.JSON(message)); gathers {
			gathered = append(gathered, r.Object)
		} else if err := g.answer(stream, r); err != nil || !m.IsStreamingClient() {
			return err
		}
	}
}

func (g grpcFake) refuse(call grpcCall) error {
	g.all.refuse(call.Request, noFake.code(), noFake)
	return status.Error(codes.Unimplemented, noFake.Error())
}

func (g grpcFake) answer(stream grpc.ServerStream, call grpcCall) error {
	r, methods := call.Request, g.methods[call.Path]
	r.Op = string(methods[0].Name())
	g.s.mu.Lock()
	sc := g.all.scopeOfCall(g.s, call.pod, &r)
	sc.nameAfterPod()
	i := slices.IndexFunc(methods, func(m method) bool { return sc.holds(m.rule.When) })
	g.s.mu.Unlock()
	if i < 0 {
		return g.refuse(call)
	}
	m := methods[i]
	var truth *fault.Reply
	reply := g.all.Engine.Handle(stream.Context(), fault.Call{Request: r, MakeUp: makeUpMessage, Send: func() (*fault.Reply, history.Answer) {
		g.s.mu.Lock()
		defer g.s.mu.Unlock()
		sc.assign(m.rule.Pos, m.rule.Set)
		message := sc.expand(m.rule.Pos, m.rule.Reply)
		body, _ := json.Marshal(message) // unstructured values always marshal
		truth = &fault.Reply{Code: httpStatus(m.status.Code()), Body: body}
		return truth, history.Answer{Code: truth.Code, Changed: g.all.recordState(g.s), Reply: message, Message: m.status.Message()}
	}})
	switch {
	case reply == nil:
		if stream.Context().Err() == nil {
			stream.Context().Value(callerKey{}).(*caller).reset()
		}
		return status.Error(codes.Unavailable, "the connection was dropped")
	case reply == truth && m.status.Err() != nil:
		return m.status.Err()
	case reply.Code >= http.StatusBadRequest:
		return status.Error(grpcStatus(reply.Code), string(reply.Body))
	}
	messages, err := g.set.Replies(m, fault.Decode(reply.Body))
	if err != nil && reply == truth {
		g.all.Abort(m.rule.Pos.Mistakef("in the fake %s: %v", g.s.Name, err))
	}
	for _, message := range messages {
		err = cmp.Or(err, stream.SendMsg(message))
	}
	return err
}

func makeUpMessage(code int, f *scenario.Fault) *fault.Reply {
	if code >= http.StatusBadRequest && f.Body == nil {
		return fault.MakeUpText(code, f)
	}
	return fault.MakeUpJSON(code, f)
}

// statuses is the mapping in google/rpc/code.proto. Of those that share an HTTP status, a fault gives the first.
var statuses = []statusPair{
	{codes.OK, 200}, {codes.InvalidArgument, 400}, {codes.FailedPrecondition, 400}, {codes.OutOfRange, 400},
	{codes.Unauthenticated, 401}, {codes.PermissionDenied, 403}, {codes.NotFound, 404}, {codes.Aborted, 409},
	{codes.AlreadyExists, 409}, {codes.ResourceExhausted, 429}, {codes.Canceled, 499}, {codes.Internal, 500},
	{codes.Unknown, 500}, {codes.DataLoss, 500}, {codes.Unimplemented, 501}, {codes.Unavailable, 503}, {codes.DeadlineExceeded, 504},
}

type statusPair struct {
	grpc codes.Code
	http int
}

func httpStatus(code codes.Code) int {
	return statuses[slices.IndexFunc(statuses, func(s statusPair) bool { return s.grpc == code })].http
}

func grpcStatus(code int) codes.Code {
	if i := slices.IndexFunc(statuses, func(s statusPair) bool { return s.http == code }); i >= 0 {
		return statuses[i].grpc
	}
	return codes.Unknown
}
