package outside

import (
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

func TestGRPC(t *testing.T) {
	entry := func(value string) any { return map[string]any{"value": value} }
	add := scenario.Method{Name: "Add", Reply: entry("a")}
	for name, test := range map[string]struct {
		method scenario.Method
		fault  *scenario.Fault
		call   string
		sends  int
		want   string
		code   int
	}{
		"unary":           {add, nil, "Add", 1, "a", 200},
		"an empty reply":  {scenario.Method{Name: "demo.Ledger/Add"}, nil, "Add", 1, "", 200},
		"a stream out":    {scenario.Method{Name: "Ledger/List", Reply: []any{entry("a"), entry("b")}}, nil, "List", 1, "ab", 200},
		"a stream in":     {scenario.Method{Name: "Sum", Reply: entry("a")}, nil, "Sum", 3, "a", 200},
		"an error":        {scenario.Method{Name: "Add", Error: "ALREADY_EXISTS"}, nil, "Add", 1, "AlreadyExists", 409},
		"no reply":        {add, nil, "List", 1, "Unimplemented", 501},
		"reject":          {add, &scenario.Fault{Do: scenario.Reject, Code: 503}, "Add", 1, "Unavailable", 503},
		"lose-reply":      {add, &scenario.Fault{Do: scenario.LoseReply, Code: 504}, "Add", 1, "DeadlineExceeded", 504},
		"reset":           {add, &scenario.Fault{Do: scenario.Reject, Reset: true}, "Add", 1, "Unavailable", 0},
		"a made-up reply": {add, &scenario.Fault{Do: scenario.Respond, Body: entry("z")}, "Add", 1, "z", 200},
	} {
		t.Run(name, func(t *testing.T) {
			r := must(rigOf(t, scenario.Fake{Name: "ledger", GRPC: &scenario.GRPC{
				Descriptors: scenario.Path{Abs: "../../../e2e/testdata/fakes/ledger.protoset"}, Methods: []scenario.Method{test.method},
			}}))
			if test.fault != nil {
				test.fault.Match = scenario.Match{Fake: "ledger", Op: test.call}
				r.Engine.Inject(test.fault)
			}
			conn := must(grpc.NewClient(r.addresses["ledger"], grpc.WithTransportCredentials(insecure.NewCredentials())))
			defer conn.Close()
			stream := must(conn.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/demo.Ledger/"+test.call))
			for range test.sends {
				_ = stream.SendMsg(wrapperspb.String("x")) // RecvMsg has the reason
			}
			_ = stream.CloseSend()
			got, reply := "", &wrapperspb.StringValue{}
			err := stream.RecvMsg(reply)
			for ; err == nil; err = stream.RecvMsg(reply) {
				got += reply.Value
			}
			if failure, ok := status.FromError(err); ok {
				got += failure.Code().String()
			}
			last := r.last()
			if got != test.want || last.Answer.Code != test.code || last.Protocol != history.GRPC || last.ID != 1 {
				t.Errorf("got %q, and the history has %+v with %+v", got, last, last.Answer)
			}
		})
	}
}
