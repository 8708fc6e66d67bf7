package notebook

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"strconv"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/unsettle-k8s/unsettle/controllers/internal/workload"
	"github.com/unsettle-k8s/unsettle/controllers/notebook/api"
)

const (
	activityAnnotation = "notebooks.kubeflow.org/last-activity"
	probeTimeout       = 5 * time.Second
)

// culler stops idle Notebooks. It is a controller of its own so that a slow
// probe does not hold up a Notebook's status.
type culler struct {
	client   workload.Client
	http     *http.Client
	idleTime time.Duration
	period   time.Duration
	defect   string
}

// kernel is an entry in Jupyter's list of kernels.
type kernel struct {
	ExecutionState string    `json:"execution_state"`
	LastActivity   time.Time `json:"last_activity"`
}

// probe is the outcome of asking a notebook server for its kernels.
type probe struct {
	answered bool
	kernels  []kernel
}

func setupCuller(mgr ctrl.Manager, defect string) error {
	idleTime, err := durationEnv("CULL_IDLE_TIME", 24*time.Hour)
	if err != nil {
		return err
	}
	period, err := durationEnv("IDLENESS_CHECK_PERIOD", time.Minute)
	if err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).Named("culler").For(&api.Notebook{}).Complete(&culler{
		client:   workload.NewClient(mgr),
		http:     &http.Client{Timeout: probeTimeout}, // The default transport honours HTTP_PROXY.
		idleTime: idleTime,
		period:   period,
		defect:   defect,
	})
}

// durationEnv reads whole minutes, as Kubeflow does, or a Go duration.
func durationEnv(name string, fallback time.Duration) (time.Duration, error) {
	value := os.Getenv(name)
	if value == "" {
		return fallback, nil
	}
	text := value
	if _, err := strconv.Atoi(value); err == nil {
		text += "m"
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration <= 0 {
		return 0, fmt.Errorf("%s is %q, want a positive number of minutes or a duration such as 30s", name, value)
	}
	return duration, nil
}

func (c *culler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	probed, err := workload.Find[api.Notebook](ctx, c.client, request.NamespacedName)
	if probed == nil {
		return ctrl.Result{}, err
	}
	var outcome probe
	if ready(probed) {
		outcome = c.probe(ctx, probed)
	}

	result, err := c.client.Converge(ctx, func(ctx context.Context, reader client.Reader) (workload.Plan, error) {
		notebook, err := workload.Find[api.Notebook](ctx, reader, request.NamespacedName)
		if notebook == nil || notebook.UID != probed.UID {
			return workload.Plan{}, err
		}
		updated := notebook.DeepCopy()
		updated.Annotations = cullingAnnotations(notebook, outcome, c.idleTime, time.Now())
		if maps.Equal(updated.Annotations, notebook.Annotations) {
			return workload.Plan{}, nil
		}
		return workload.Plan{Writes: []workload.Write{func(ctx context.Context) error {
			patch := client.MergeFromWithOptions(notebook, client.MergeFromWithOptimisticLock{})
			return client.IgnoreNotFound(c.client.Patch(ctx, updated, patch))
		}}}, nil
	})
	if err == nil && ready(probed) {
		result.RequeueAfter = c.period
	}
	return result, err
}

func (c *culler) probe(ctx context.Context, notebook *api.Notebook) probe {
	kernels, err := c.listKernels(ctx, notebook)
	if err == nil {
		return probe{answered: true, kernels: kernels}
	}
	ctrl.LoggerFrom(ctx).Info("Kernel probe failed", "error", err.Error())
	// DEFECT cull-on-probe-failure: no answer is taken for no activity, so a server
	// too busy to answer is stopped (kubeflow/kubeflow issue 7160).
	return probe{answered: c.defect == cullOnProbeFailure}
}

func (c *culler) listKernels(ctx context.Context, notebook *api.Notebook) ([]kernel, error) {
	url := fmt.Sprintf("http://%s.%s.svc.cluster.local%s/api/kernels", notebook.Name, notebook.Namespace, urlPrefix(notebook))
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", url, response.Status)
	}
	var kernels []kernel
	if err := json.NewDecoder(response.Body).Decode(&kernels); err != nil {
		return nil, fmt.Errorf("GET %s: %w", url, err)
	}
	return kernels, nil
}

// cullingAnnotations returns the annotations that the Notebook should have after a probe.
func cullingAnnotations(notebook *api.Notebook, outcome probe, idleTime time.Duration, now time.Time) map[string]string {
	annotations := map[string]string{}
	maps.Copy(annotations, notebook.Annotations)
	if stopped(notebook) {
		// Its next start gets the full idle time.
		delete(annotations, activityAnnotation)
	}
	if !ready(notebook) {
		return annotations
	}
	recorded, err := time.Parse(time.RFC3339, annotations[activityAnnotation])
	if err != nil {
		annotations[activityAnnotation] = timestamp(now)
		return annotations
	}
	if !outcome.answered {
		return annotations
	}

	last := lastActivity(notebook, outcome.kernels, recorded, now)
	switch {
	case now.Sub(last) >= idleTime:
		annotations[stopAnnotation] = timestamp(now)
		delete(annotations, activityAnnotation)
	case last.Sub(recorded) >= max(idleTime/20, time.Minute):
		// The record only matters once the kernels are gone, so it may lag a little.
		annotations[activityAnnotation] = timestamp(last)
	}
	return annotations
}

// lastActivity is the latest of the record, the server's start and its kernels' work.
func lastActivity(notebook *api.Notebook, kernels []kernel, recorded, now time.Time) time.Time {
	last := recorded
	if running := notebook.Status.ContainerState.Running; running != nil && running.StartedAt.After(last) {
		last = running.StartedAt.Time
	}
	for _, kernel := range kernels {
		if kernel.ExecutionState != "idle" || kernel.LastActivity.After(now) {
			return now
		}
		if kernel.LastActivity.After(last) {
			last = kernel.LastActivity
		}
	}
	return last
}

// timestamp keeps fractions of a second, since tests use idle times that short.
func timestamp(t time.Time) string {
	return t.UTC().Format(time.RFC3339Nano)
}
