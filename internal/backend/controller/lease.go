package controller

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

// Leases follows the leader election of one replica.
type Leases struct {
	Controller string
	Replica    int
	Log        *history.Log
	Output     *history.Transcript
	Client     dynamic.Interface
}

// requests lists what the replica has asked of locks since a time, and the answers.
func (l Leases) requests(since time.Duration) (found []history.Entry) {
	entries, _ := l.Log.Since(0)
	for _, e := range entries {
		if r := e.Request; r != nil && e.At >= since && r.IsElection() && r.Controller == l.Controller && r.Replica == l.Replica {
			found = append(found, e)
		}
	}
	return found
}

// Lost reports whether the replica has led since a time, and has then failed to renew.
func (l Leases) Lost(since time.Duration) bool {
	var renewed bool
	var due time.Duration
	sent := map[int]time.Duration{}
	for _, e := range l.requests(since) {
		switch r := e.Request; {
		case r.Fault != "":
			renewed = false
		case r.Answer == nil:
			sent[r.ID] = e.At
		case r.Answer.Code == 0 || r.Answer.Code >= http.StatusBadRequest:
			renewed = false
		case r.Claim() != "":
			renewed = true
			// A starved leader gives up too, with no request refused.
			due = sent[r.ID] + history.TermOf(r.Object).Length()/2
		case r.IsWrite() && renewed && e.At <= due:
			due = 0 // it gave the lease up of its own accord
		}
	}
	return due > 0 && (!renewed || l.Log.Now() > due || l.wasCutOffBySkip(since))
}

// wasCutOffBySkip recognises a renewal that ran out of time because the clock moved in its midst, as if the process
// had been paused. The server may have taken it all the same, so only client-go's own words tell.
func (l Leases) wasCutOffBySkip(since time.Duration) bool {
	skips := l.Log.Skips()
	return len(skips) > 0 && slices.ContainsFunc(l.Output.Lines(), func(line history.LogLine) bool {
		return line.At >= since && skips.Between(line.At-time.Second, line.At) > 0 && strings.Contains(strings.ToLower(line.Text), "failed to renew lease")
	})
}

// Release frees the leases that a dead process holds. In a cluster they would
// expire, to the same effect, but a run would spend 15 s on each crash.
func (l Leases) Release(ctx context.Context, since time.Duration) {
	type lock struct {
		resource        schema.GroupVersionResource
		namespace, name string
	}
	holders := map[lock]string{}
	for _, e := range l.requests(since) {
		if r := e.Request; r.Claim() != "" {
			holders[lock{r.GroupResource().WithVersion("v1"), r.Namespace, r.Name}] = r.Claim()
		}
	}
	for lock, holder := range holders {
		client := l.Client.Resource(lock.resource).Namespace(lock.namespace)
		object, err := client.Get(ctx, lock.name, metav1.GetOptions{})
		if err == nil && history.TermOf(object.Object).Holder == holder {
			vacate(object)
			// It fails if another has the lock by now, which is as good.
			_, _ = client.Update(ctx, object, metav1.UpdateOptions{})
		}
	}
}

// vacate takes the holder out of a lock, as a leader that steps down does.
func vacate(lock *unstructured.Unstructured) {
	annotations := lock.GetAnnotations()
	var record map[string]any
	if json.Unmarshal([]byte(annotations[history.LeaderAnnotation]), &record) != nil {
		_ = unstructured.SetNestedField(lock.Object, "", "spec", "holderIdentity") // a Lease that has a holder has a spec
		return
	}
	record["holderIdentity"] = ""
	text, _ := json.Marshal(record) // it came from JSON
	annotations[history.LeaderAnnotation] = string(text)
	lock.SetAnnotations(annotations)
}
