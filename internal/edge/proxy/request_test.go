package proxy

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

func (r *rig) inject(verb scenario.Verb, f scenario.Fault) {
	f.Name, f.Match.Verb, f.Match.Resource = "fault", verb, "configmaps"
	r.engine.Inject(&f)
}

func (r *rig) stored() string {
	return must(r.direct.Get(r.ctx, "a", metav1.GetOptions{})).Data["key"]
}

// codeOf is 0 if there was no reply.
func codeOf(err error) int {
	if err == nil {
		return http.StatusOK
	}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return int(status.ErrStatus.Code)
	}
	return 0
}

func TestRequestFaults(t *testing.T) {
	for name, test := range map[string]struct {
		fault   scenario.Fault
		code    int
		applied bool
	}{
		"reject":               {scenario.Fault{Do: scenario.Reject}, 500, false},
		"reject with 429":      {scenario.Fault{Do: scenario.Reject, Code: 429}, 429, false},
		"reject by reset":      {scenario.Fault{Do: scenario.Reject, Reset: true}, 0, false},
		"lose-reply":           {scenario.Fault{Do: scenario.LoseReply, Code: 504}, 504, true},
		"lose-reply by reset":  {scenario.Fault{Do: scenario.LoseReply, Reset: true}, 0, true},
		"conflict":             {scenario.Fault{Do: scenario.Conflict}, 409, false},
		"delay":                {scenario.Fault{Do: scenario.Delay, By: scenario.Duration(time.Millisecond)}, 200, true},
		"hold":                 {scenario.Fault{Do: scenario.Hold}, 200, true},
		"hold then reject":     {scenario.Fault{Do: scenario.Hold, Then: scenario.Reject}, 500, false},
		"hold then lose-reply": {scenario.Fault{Do: scenario.Hold, Then: scenario.LoseReply}, 500, true},
		"hold then conflict":   {scenario.Fault{Do: scenario.Hold, Then: scenario.Conflict}, 409, false},
		"crash-before":         {scenario.Fault{Do: scenario.CrashBefore}, 0, false},
		"crash-after":          {scenario.Fault{Do: scenario.CrashAfter}, 0, true},
	} {
		t.Run(name, func(t *testing.T) {
			onEachWire(t, func(r *rig) {
				object := r.create("a")
				events := r.watch(object.ResourceVersion)
				r.inject(scenario.Write, test.fault)
				object.Data["key"] = "new"
				done := make(chan error, 1)
				go func() {
					_, err := r.proxied.Update(r.ctx, object, metav1.UpdateOptions{})
					done <- err
				}()
				r.awaitFiring()
				if test.fault.Do == scenario.Hold {
					if r.stored() != "old" || len(done) > 0 {
						r.Error("the held write got through")
					}
					r.engine.Heal("fault")
				}
				if err := <-done; codeOf(err) != test.code {
					r.Errorf("got %v, want the code %d", err, test.code)
				}
				if applied := r.stored() == "new"; applied != test.applied {
					r.Errorf("applied is %v", applied)
				}
				if got := r.last(); got.Fault != "fault" || got.Answer.Code != test.code || got.Answer.Changed != test.applied {
					r.Errorf("recorded the fault %q and %+v", got.Fault, got.Answer)
				}
				if crashed := len(r.crashes) > 0 && <-r.crashes == "operator"; crashed != test.fault.Do.Crashes() {
					r.Errorf("crashed is %v", crashed)
				}
				// Whatever befell the request, the watch beside it goes on.
				r.create("b")
				for got := r.next(events); got != "ADDED b"; got = r.next(events) {
					if got != "MODIFIED a" {
						r.Fatalf("the watch gave %q", got)
					}
				}
			})
		})
	}
}

func TestRejectionHasNoRetryAfter(t *testing.T) {
	r := newRig(t, wires[0])
	for _, code := range []int{429, 500, 503, 504} {
		r.inject("list", scenario.Fault{Do: scenario.Reject, Code: code})
		response, err := must(rest.HTTPClientFor(r.config)).Get(r.config.Host + "/api/v1/configmaps")
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != code || response.Header.Get("Retry-After") != "" {
			t.Errorf("got %s with %v, want a bare %d", response.Status, response.Header, code)
		}
	}
}

func TestConflictNeedsAVersion(t *testing.T) {
	onEachWire(t, func(r *rig) {
		r.create("a")
		r.inject(scenario.Write, scenario.Fault{Do: scenario.Conflict, Times: scenario.All})
		object, err := r.patch(`{"data":{"key":"new"}}`)
		if err != nil || r.last().Fault != "" {
			r.Fatalf("a patch without a version was struck: %v", err)
		}
		if _, err := r.patch(`{"metadata":{"resourceVersion":"` + object.ResourceVersion + `"}}`); !apierrors.IsConflict(err) || r.last().Answer.Injected {
			r.Errorf("a patch with a version got %v, want the server's own 409", err)
		}
		after := must(r.direct.Get(r.ctx, "a", metav1.GetOptions{}))
		if after.ResourceVersion == object.ResourceVersion || len(after.Annotations) > 0 {
			r.Errorf("the rival must leave a newer version and nothing else: %+v", after.ObjectMeta)
		}
		if err := r.proxied.Delete(r.ctx, "a", *metav1.NewRVDeletionPrecondition(after.ResourceVersion)); !apierrors.IsConflict(err) {
			r.Errorf("a delete with a version got %v, want 409", err)
		}
	})
}

// lateCache is a server whose cache stays at one version until a read asks for a later one.
// Like the real one, it then takes a patch that changes nothing, and names that version, as current.
type lateCache struct {
	http.RoundTripper
	version uint64
}

func (c *lateCache) RoundTrip(req *http.Request) (*http.Response, error) {
	c.version = max(c.version, history.ParseVersion(req.URL.Query().Get("resourceVersion")))
	if req.Method == http.MethodPatch && string(must(io.ReadAll(must(req.GetBody())))) == versionOnly(c.version) {
		req = req.Clone(req.Context())
		req.Body, req.ContentLength = io.NopCloser(strings.NewReader("{}")), 2
	}
	return c.RoundTripper.RoundTrip(req)
}

func versionOnly(version uint64) string {
	return fmt.Sprintf(`{"metadata":{"resourceVersion":"%d"}}`, version)
}

func TestConflictStrikesThoughTheServersCacheLags(t *testing.T) {
	r := newRig(t, wires[0])
	version := history.ParseVersion(r.create("a").ResourceVersion)
	r.proxy.upstream.transport = &lateCache{r.proxy.upstream.transport, version}
	r.inject(scenario.Write, scenario.Fault{Do: scenario.Conflict})
	if _, err := r.patch(versionOnly(version)); !apierrors.IsConflict(err) {
		t.Errorf("a patch that changes nothing got %v, want 409", err)
	}
}

func TestFaultsSpareTheHarness(t *testing.T) {
	r := newRig(t, wires[0])
	r.inject(scenario.Write, scenario.Fault{Do: scenario.Reject})
	user := must(kubernetes.NewForConfig(r.proxy.As(history.User))).CoreV1().ConfigMaps(r.namespace)
	if _, err := user.Create(r.ctx, configMap("a", ""), metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	r.await("the user's write", func(e history.Entry) bool { return e.Request != nil && e.Request.Actor == history.User })
}

// goingAway spends each body on a connection that the server has given up, as a GOAWAY does.
type goingAway struct{ http.RoundTripper }

func (g goingAway) RoundTrip(req *http.Request) (*http.Response, error) {
	must(io.ReadAll(req.Body))
	if req.GetBody == nil {
		return nil, errors.New("the body cannot be sent again")
	}
	req.Body = must(req.GetBody())
	return g.RoundTripper.RoundTrip(req)
}

func TestWriteSurvivesGoAway(t *testing.T) {
	r := newRig(t, wires[0])
	r.proxy.upstream.transport = goingAway{r.proxy.upstream.transport}
	_, err := r.proxied.Create(r.ctx, configMap("a", "new"), metav1.CreateOptions{})
	r.recorded(err, "create configmaps a", true)
}
