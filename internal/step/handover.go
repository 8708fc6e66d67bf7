package step

import (
	"context"
	"fmt"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// meshStatus is what the harness reads of an experiment's status.
type meshStatus struct {
	Status struct {
		Experiment struct {
			Records []meshRecord `json:"containerRecords"`
		} `json:"experiment"`
	} `json:"status"`
}

// A meshRecord is about one target, whose ID is namespace/pod or namespace/pod/container.
type meshRecord struct {
	ID            string `json:"id"`
	InjectedCount int    `json:"injectedCount"`
	Events        []struct {
		Message string `json:"message"`
	} `json:"events"`
}

// injected returns the targets once all have been, and otherwise what is amiss.
func injected(experiment *unstructured.Unstructured) (records []meshRecord, amiss string) {
	var read meshStatus
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(experiment.Object, &read) // what it cannot read is not injected
	records, amiss = read.Status.Experiment.Records, "it selected nothing; is its controller running?"
	for _, record := range records {
		if record.InjectedCount > 0 {
			continue
		}
		if amiss = "it is still at work on " + record.ID; len(record.Events) > 0 {
			amiss += ": " + record.Events[len(record.Events)-1].Message
		}
		return nil, amiss
	}
	return records, amiss
}

// handOver has Chaos Mesh perform an experiment, and records it as a fault.
func (c *chaos) handOver(ctx context.Context, e *scenario.Experiment, scene scenario.Scene) error {
	manifest, err := e.Confine(scene)
	if err != nil {
		return unmet(fmt.Sprintf("the experiment %q: %v", e.Name(), err))
	}
	kind, ok := c.log.Kinds().ForObject(manifest)
	if !ok {
		return fmt.Errorf("the cluster's Chaos Mesh has no kind %s", manifest.GetKind())
	}
	experiments := kind.Client(c.client, scene.Namespace)
	action := untyped.Text(manifest, "spec", "action")
	record := func(f history.Fault) {
		f.Name, f.Action = e.Name(), strings.TrimSpace(kind.Name+" "+action)
		c.log.Add(history.Entry{Fault: &f})
	}

	entries := &reader{c.log, c.log.Len()}
	record(history.Fault{State: history.Armed, Target: "pods, through Chaos Mesh"})
	created, err := experiments.Create(ctx, manifest, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("handing the experiment %q to Chaos Mesh: %w", e.Name(), err)
	}
	itself := func(entry history.Entry) bool {
		return entry.Revision != nil && entry.Revision.Object.GetUID() == created.GetUID()
	}
	c.mu.Lock()
	c.handedOver[e.Name()] = sync.OnceValue(func() error {
		if err := experiments.Delete(ctx, e.Name(), metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("ending the experiment %q: %w", e.Name(), err)
		}
		// Its finalizer goes once every target has been recovered.
		if !follow(ctx, c.wait, &reader{log: c.log}, c.wait.Deadline(c.log.Now(), 0), func(entry history.Entry) bool { return itself(entry) && entry.Revision.Deleted }) {
			return fmt.Errorf("the experiment %q was not recovered by Chaos Mesh in time", e.Name())
		}
		record(history.Fault{State: history.Ended, Target: "pods, through Chaos Mesh"})
		return nil
	})
	c.mu.Unlock()

	var records []meshRecord
	var amiss string
	if !follow(ctx, c.wait, entries, c.wait.Deadline(c.log.Now(), 0), func(entry history.Entry) bool {
		if itself(entry) {
			records, amiss = injected(entry.Revision.Object)
		}
		return len(records) > 0
	}) {
		return unmet(fmt.Sprintf("Chaos Mesh did not inject the experiment %q: %s", e.Name(), amiss))
	}
	for _, pod := range scene.Pods {
		for _, target := range records {
			if strings.HasPrefix(target.ID+"/", pod.Namespace+"/"+pod.Name+"/") {
				record(history.Fault{State: history.Fired, Target: "Pod/" + pod.Name, Pod: string(pod.UID)})
			}
		}
	}
	c.healWhenDue(ctx, e)
	return nil
}
