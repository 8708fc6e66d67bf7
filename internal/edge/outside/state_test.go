package outside

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/wrapperspb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	httpfake "github.com/unsettle-k8s/unsettle/fakes/http"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

type object = map[string]any

const claim, scratch = "{persistentVolumeClaim: {claimName: data}}", "{emptyDir: {}}"

// dbPod returns a ready pod db-N at 198.51.100.N, on the node of that number.
func dbPod(number int, owner, volume string) corev1.Pod {
	return decoded[corev1.Pod](fmt.Sprintf(`
metadata: {namespace: ns, name: db-%d, uid: first-%[1]d, ownerReferences: [{apiVersion: example.com/v1, kind: Database, name: %s, uid: %[2]s}]}
spec: {nodeName: node-%[1]d, containers: [{name: main}], volumes: [%[3]s]}
status: {podIP: 198.51.100.%[1]d, conditions: [{type: Ready, status: 'True'}], containerStatuses: [{name: main, state: {running: {}}}]}`, number, owner, volume))
}

// place puts pods in the cluster in place of any others, and tells the log.
func (r *rig) place(pods ...corev1.Pod) {
	r.cluster.Lock()
	r.cluster.pods = pods
	r.cluster.Unlock()
	for _, pod := range pods {
		pod.APIVersion, pod.Kind = "v1", "Pod"
		r.Options.Log.Add(history.Entry{Revision: &history.Revision{Object: &unstructured.Unstructured{Object: must(runtime.DefaultUnstructuredConverter.ToUnstructured(&pod))}}})
	}
}

func (r *rig) lose(pod corev1.Pod) corev1.Pod {
	r.cluster.Lock()
	defer r.cluster.Unlock()
	r.cluster.lost = pod.Spec.NodeName
	pod.Status.Conditions = nil
	return pod
}

func restarted(pod corev1.Pod) corev1.Pod {
	pod = *pod.DeepCopy()
	pod.Status.ContainerStatuses[0].RestartCount++
	return pod
}

func replaced(pod corev1.Pod) corev1.Pod {
	pod.UID = "second"
	return pod
}

func when(source string) *scenario.Expr { return must(scenario.NewExpr(source)) }

func replicated() scenario.Fake {
	route := func(name string, effect scenario.Effect, path string, body any) scenario.Route {
		return scenario.Route{Route: httpfake.Route{Name: name, Path: path, Reply: httpfake.Reply{Body: body}}, Effect: effect}
	}
	promotion := scenario.Effect{Set: scenario.Assignments{"state.role": "primary", "group.term": "${{ group.term + 1 }}"}}
	return scenario.Fake{
		Name: "db", Pods: scenario.PodsNamed("db-*"), State: object{"role": "replica"}, Group: object{"term": int64(0)},
		HTTP: &scenario.HTTP{Routes: []scenario.Route{
			route("again", scenario.Effect{When: when("state.role == 'primary'")}, "/promote", "it is already"),
			route("promote", promotion, "/promote", "${{ self.metadata.name }} leads"),
			route("role", scenario.Effect{}, "/role", "${{ state.role }} ${{ group.term }} of ${{ pods.size() }}"),
		}},
		Exec: []scenario.Rule{
			{Name: "demote", Command: "demote", Effect: scenario.Effect{When: when("state.role == 'primary'"), Set: scenario.Assignments{"state.role": "replica"}}},
			{Name: "ask", Command: "role", Output: scenario.Output{Stdout: "${{ state.role }}"}},
		},
		GRPC: &scenario.GRPC{Descriptors: scenario.Path{Abs: "../../../e2e/testdata/fakes/ledger.protoset"}, Methods: []scenario.Method{
			{Name: "Add", Effect: scenario.Effect{When: when("state.role == 'replica'")}, Error: "FAILED_PRECONDITION"},
			{Name: "Add", Effect: scenario.Effect{Set: scenario.Assignments{"state.role": "${{ request.object.value }}"}}, Reply: object{"value": "${{ state.role }}"}},
		}},
	}
}

func (r *rig) getPod(number int, path string) string {
	return get(r.client(nil), fmt.Sprintf("http://198.51.100.%d%s", number, path))
}

func TestCallsReadAndChangeTheStateOfAPodAndItsGroup(t *testing.T) {
	r := must(rigOf(t, replicated()))
	r.place(dbPod(1, "a", ""), dbPod(2, "a", ""), dbPod(3, "b", ""))
	for _, call := range []struct {
		pod        int
		path, want string
		changes    bool
	}{
		{1, "/role", "replica 0 of 2", false},
		{1, "/promote", "db-1 leads", true},
		{1, "/promote", "it is already", false},
		{1, "/role", "primary 1 of 2", false},
		{2, "/role", "replica 1 of 2", false},
		{3, "/role", "replica 0 of 1", false},
	} {
		if got := r.getPod(call.pod, call.path); got != call.want || r.last().Answer.Changed != call.changes || r.last().Name != fmt.Sprint("db-", call.pod) {
			t.Errorf("%+v: got %q, and the history has %+v", call, got, r.last())
		}
	}
	if seen := history.Show(r.Options.Log.History(history.Quiet).Final().Fakes()["db"].(object)["pods"].([]any)[0].(object)["state"]); !strings.Contains(seen, "primary") {
		t.Errorf("CEL sees %s", seen)
	}
}

func TestEveryProtocolHasTheSameState(t *testing.T) {
	r := must(rigOf(t, replicated()))
	r.place(dbPod(1, "a", ""))
	conn := must(grpc.NewClient(r.addresses["db"], grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer conn.Close()
	add := func() string {
		reply := &wrapperspb.StringValue{}
		return fmt.Sprint(conn.Invoke(t.Context(), "/demo.Ledger/Add", wrapperspb.String("fenced"), reply), " ", reply.Value)
	}
	for i, step := range []struct{ got, want string }{
		{add(), "FailedPrecondition"},
		{r.exec("db-1", "demote"), "no fake answers"},
		{r.getPod(1, "/promote"), "leads"},
		{r.exec("db-1", "role"), "primary"},
		{r.exec("db-1", "demote"), "Success"},
		{r.getPod(1, "/promote"), "leads"},
		{add(), "<nil> fenced"},
		{r.exec("db-1", "role"), "fenced"},
	} {
		if !strings.Contains(step.got, step.want) {
			t.Errorf("step %d: got %q, want %q", i, step.got, step.want)
		}
	}
}

func TestStateLastsAsAVolumeWould(t *testing.T) {
	for name, test := range map[string]struct {
		volume string
		then   func(corev1.Pod) corev1.Pod
		want   string
	}{
		"no volume, restarted":   {"", restarted, "replica"},
		"an emptyDir, restarted": {scratch, restarted, "primary"},
		"an emptyDir, replaced":  {scratch, replaced, "replica"},
		"a claim, replaced":      {claim, replaced, "primary"},
	} {
		r, pod := must(rigOf(t, replicated())), dbPod(1, "a", test.volume)
		r.place(pod)
		r.getPod(1, "/promote")
		r.place(test.then(pod))
		if got := r.getPod(1, "/role"); got != test.want+" 1 of 1" {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestStateGoesWithItsClaim(t *testing.T) {
	r, pod := must(rigOf(t, replicated())), dbPod(1, "a", claim)
	makeClaim := func(uid string) {
		made := decoded[unstructured.Unstructured]("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: ns, name: data, uid: " + uid + "}}")
		r.Options.Log.Add(history.Entry{Revision: &history.Revision{Object: &made}})
	}
	makeClaim("old")
	r.place(pod)
	r.getPod(1, "/promote")
	makeClaim("new")
	r.place(replaced(pod))
	if got := r.getPod(1, "/role"); got != "replica 1 of 1" {
		t.Errorf("got %q", got)
	}
}

func TestAPodOnALostNodeDoesNotAnswer(t *testing.T) {
	r, first, second := must(rigOf(t, replicated())), dbPod(1, "a", ""), dbPod(2, "a", "")
	r.place(first, second)
	r.getPod(1, "/promote")
	r.place(r.lose(first), second)
	node := &http.Client{Transport: &http.Transport{DialContext: r.dialNode}}
	got := []string{r.getPod(1, "/role"), get(node, "http://node/exec/ns/db-1/main"), r.getPod(2, "/role")}
	r.place(first, second)
	got = append(got, r.getPod(1, "/role"))
	if want := []string{"refused", "no route to the node node-1\n", "replica 1 of 1", "primary 1 of 2"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if calls := r.Options.Log.History(history.Quiet).Unanswered(); len(calls) > 0 {
		t.Errorf("a fake is said to be lacking for %+v", calls[0])
	}
}

func TestAStepSetsTheState(t *testing.T) {
	r := must(rigOf(t, replicated()))
	r.place(dbPod(1, "a", ""), dbPod(2, "a", ""))
	set := func(pod string) error {
		return r.Change(&scenario.FakeChange{Name: "db", StateChange: scenario.StateChange{Pod: pod, Set: scenario.Assignments{"state.role": "lagging"}}})
	}
	if err := set("*-2"); err != nil || r.getPod(1, "/role") != "replica 0 of 2" || r.getPod(2, "/role") != "lagging 0 of 2" {
		t.Errorf("the step gave %v, or set the wrong pod", err)
	}
	if err := set("db-3"); err == nil || !strings.Contains(err.Error(), `no running pod of the fake db fits "db-3"`) {
		t.Errorf("got %v", err)
	}
}

func TestAgentsElectALeaderAndLabelIt(t *testing.T) {
	r := must(rigOf(t, scenario.Fake{Name: "db", Pods: scenario.PodsNamed("db-*"), Group: object{"leader": ""}, Agent: []scenario.AgentRule{
		{Effect: scenario.Effect{When: when("!pods.exists(p, p.name == group.leader)"), Set: scenario.Assignments{"group.leader": "${{ self.metadata.name }}"}}},
		{Effect: scenario.Effect{When: when("group.leader == self.metadata.name")}, Patch: object{
			"metadata": object{"labels": object{"role": "leader"}}, "status": object{"message": "${{ group.leader }}"},
		}},
	}}))
	patches := make(chan string, 100)
	r.api.PrependReactor("patch", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		patch := action.(clienttesting.PatchAction)
		patches <- fmt.Sprint(patch.GetName(), "/", patch.GetSubresource(), " ", string(patch.GetPatch()))
		return true, &unstructured.Unstructured{}, nil
	})
	first, second := dbPod(1, "a", ""), dbPod(2, "a", "")
	r.place(first, second)
	if got := []string{<-patches, <-patches}; !slices.Equal(got, []string{`db-1/status {"status":{"message":"db-1"}}`, `db-1/ {"metadata":{"labels":{"role":"leader"}}}`}) {
		t.Errorf("got %q", got)
	}
	second.Status.Message = "db-2" // so only its label is wanting
	r.place(second, r.lose(first))
	for got := range patches {
		if strings.HasPrefix(got, "db-2") {
			if got != `db-2/ {"metadata":{"labels":{"role":"leader"}}}` {
				t.Errorf("got %s", got)
			}
			return
		}
	}
}

func TestAMistakeInARuleEndsTheRun(t *testing.T) {
	for want, value := range map[string]string{"never stops changing": "${{ state.n + 1 }}", "no such overload": "${{ state.n + 'a' }}"} {
		r := must(rigOf(t, scenario.Fake{
			Name: "db", Pods: scenario.PodsNamed("*"), State: object{"n": int64(0)},
			Agent: []scenario.AgentRule{{Effect: scenario.Effect{Set: scenario.Assignments{"state.n": value}}}},
		}))
		r.place(dbPod(1, "a", ""))
		if err := <-r.aborted; !strings.Contains(err.Error(), want) {
			t.Errorf("got %v", err)
		}
	}
}

func TestWhatACallerSpokeIsKnown(t *testing.T) {
	for greeting, want := range map[string]string{
		"*1\r\n$4\r\nPING\r\n":                                             "a Redis connection to 198.51.100.4:7",
		"\x00\x00\x00\x08\x04\xd2\x16\x2f":                                 "a PostgreSQL connection to 198.51.100.4:7",
		"\x3a\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\xd4\x07\x00\x00": "a MongoDB connection to 198.51.100.4:7",
		"stats items\r\n":                                                  "a non-HTTP connection to 198.51.100.4:7",
		"":                                                                 "a connection to 198.51.100.4:7",
		"GET /role HTTP/1.1\r\nHost: db\r\n\r\n":                           "GET http://db:7/role",
	} {
		r := inCluster(t)
		conn := must(r.dial(t.Context(), "", "198.51.100.4:7"))
		fmt.Fprint(conn, greeting)
		if reply, _ := io.ReadAll(conn); len(reply) > 0 || r.last().Asked() != want || !r.last().Unanswered {
			t.Errorf("%q: got %q, and the history has %+v", greeting, reply, r.last())
		}
	}
	r := inCluster(t)
	conn := must(grpc.NewClient("passthrough:///198.51.100.4:7", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) { return r.dial(ctx, "", address) })))
	defer conn.Close()
	if err := conn.Invoke(t.Context(), "/a.B/C", wrapperspb.String(""), &wrapperspb.StringValue{}); err == nil || r.last().Asked() != "gRPC 198.51.100.4:7/a.B/C" {
		t.Errorf("got %v, and the history has %+v", err, r.last())
	}
}

func (r *rig) dialNode(ctx context.Context, _, _ string) (net.Conn, error) { return r.Dial(ctx, node) }
