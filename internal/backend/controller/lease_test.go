package controller

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic/fake"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

func TestReleaseFreesOnlyWhatTheDeadProcessHolds(t *testing.T) {
	lease := func(holder string) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "spec": map[string]any{"holderIdentity": holder},
			"metadata": map[string]any{"namespace": "run", "name": "lock"},
		}}
	}
	configMap := func(holder string) *unstructured.Unstructured {
		annotations := map[string]any{history.LeaderAnnotation: `{"holderIdentity": "` + holder + `"}`}
		return &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"namespace": "run", "name": "lock", "annotations": annotations},
		}}
	}
	for resource, heldBy := range map[string]func(string) *unstructured.Unstructured{"leases": lease, "configmaps": configMap} {
		for holder, want := range map[string]string{"dead": "", "other": "other"} {
			leases := Leases{Controller: "main", Log: history.NewLog("run", nil), Client: fake.NewSimpleDynamicClient(runtime.NewScheme(), heldBy(holder))}
			claim := heldBy("dead")
			r := leases.Log.Arrived(history.Request{
				Controller: "main", Verb: "update", Group: claim.GroupVersionKind().Group, Resource: resource, Namespace: "run", Name: "lock", Object: claim.Object,
			})
			leases.Release(t.Context(), 0)
			lock, err := leases.Client.Resource(r.GroupResource().WithVersion("v1")).Namespace("run").Get(t.Context(), "lock", metav1.GetOptions{})
			if err != nil {
				t.Fatal(err)
			}
			if got := history.TermOf(lock.Object).Holder; got != want {
				t.Errorf("%s held by %s: the holder is now %q, want %q", resource, holder, got, want)
			}
		}
	}
}

func TestALeaseIsLostToASkipOnlyIfTheLeaderSaysSo(t *testing.T) {
	for lastWords, want := range map[string]bool{"failed to renew lease run/lock: context deadline exceeded": true, "out of disk": false} {
		log := history.NewLog("run", nil)
		leases := Leases{Controller: "main", Log: log, Output: &history.Transcript{Now: log.Now}}
		log.Skip(time.Minute, false)
		claim := map[string]any{"spec": map[string]any{"holderIdentity": "me", "leaseDurationSeconds": int64(15)}}
		renewal := log.Arrived(history.Request{Controller: "main", Verb: "update", Group: "coordination.k8s.io", Resource: "leases", Object: claim})
		log.Answered(renewal, history.Answer{Code: 200})
		fmt.Fprintln(leases.Output, lastWords)
		if got := leases.Lost(0); got != want {
			t.Errorf("%q: got %v", lastWords, got)
		}
	}
}
