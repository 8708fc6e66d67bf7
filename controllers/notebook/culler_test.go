package notebook

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestCullingAnnotations(t *testing.T) {
	now := time.Date(2025, 1, 1, 12, 0, 0, 0, time.UTC)
	const idleTime, long = time.Hour, 2 * time.Hour
	active := func(ago time.Duration) map[string]string {
		return map[string]string{activityAnnotation: timestamp(now.Add(-ago))}
	}
	one := func(state string, ago time.Duration) probe {
		return probe{answered: true, kernels: []kernel{{ExecutionState: state, LastActivity: now.Add(-ago)}}}
	}
	culled := map[string]string{stopAnnotation: timestamp(now)}

	tests := []struct {
		name         string
		before, want map[string]string
		probe        probe
		unready      bool
		restarted    bool
	}{
		{name: "first seen", probe: one("idle", long), want: active(0)},
		{name: "unreadable record", before: map[string]string{activityAnnotation: "x"}, want: active(0)},
		{name: "idle for long", before: active(long), probe: one("idle", long), want: culled},
		{name: "no kernels for long", before: active(long), probe: probe{answered: true}, want: culled},
		{name: "idle, but not for long", before: active(long), probe: one("idle", time.Minute), want: active(time.Minute)},
		{name: "busy", before: active(long), probe: one("busy", long), want: active(0)},
		{name: "busy and recently recorded", before: active(time.Minute), probe: one("busy", 0), want: active(time.Minute)},
		{name: "kernel's clock is ahead", before: active(long), probe: one("idle", -long), want: active(0)},
		{name: "probe failed", before: active(long), want: active(long)},
		{name: "not ready", before: active(long), probe: one("idle", long), unready: true, want: active(long)},
		{name: "just restarted", before: active(long), probe: probe{answered: true}, restarted: true, want: active(0)},
		{
			name:   "stopped by the user",
			before: map[string]string{stopAnnotation: "x", activityAnnotation: timestamp(now)},
			want:   map[string]string{stopAnnotation: "x"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			notebook := newNotebook()
			notebook.Annotations = test.before
			if !test.unready {
				notebook.Status.ReadyReplicas = 1
			}
			if test.restarted {
				notebook.Status.ContainerState.Running = &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(now)}
			}
			if got := cullingAnnotations(notebook, test.probe, idleTime, now); !maps.Equal(got, test.want) {
				t.Errorf("got %v, want %v", got, test.want)
			}
		})
	}
}

func TestProbe(t *testing.T) {
	busy := kernel{ExecutionState: "busy", LastActivity: time.Date(2025, 1, 1, 0, 0, 0, 5e8, time.UTC)}
	tests := []struct {
		name, defect, body string
		code               int
		want               probe
	}{
		{
			name: "kernels", code: http.StatusOK,
			body: `[{"id":"a","execution_state":"busy","last_activity":"2025-01-01T00:00:00.500000Z"}]`,
			want: probe{answered: true, kernels: []kernel{busy}},
		},
		{name: "error", code: http.StatusServiceUnavailable, body: "[]"},
		{name: "login page", code: http.StatusOK, body: "<html>"},
		{name: "error, with the defect", defect: cullOnProbeFailure, code: http.StatusServiceUnavailable, want: probe{answered: true}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if want := "http://test.team.svc.cluster.local/notebook/team/test/api/kernels"; r.RequestURI != want {
					t.Errorf("probed %s, want %s", r.RequestURI, want)
				}
				w.WriteHeader(test.code)
				_, _ = io.WriteString(w, test.body)
			}))
			defer mock.Close()
			viaMock := &http.Transport{Proxy: func(*http.Request) (*url.URL, error) { return url.Parse(mock.URL) }}

			c := culler{http: &http.Client{Transport: viaMock}, defect: test.defect}
			if got := c.probe(t.Context(), newNotebook()); !reflect.DeepEqual(got, test.want) {
				t.Errorf("got %+v, want %+v", got, test.want)
			}
		})
	}
}

func TestDurationEnv(t *testing.T) {
	// Zero stands for an error.
	for value, want := range map[string]time.Duration{
		"": time.Hour, "5": 5 * time.Minute, "250ms": 250 * time.Millisecond, "0": 0, "-1s": 0, "soon": 0,
	} {
		t.Setenv("CULL_IDLE_TIME", value)
		got, err := durationEnv("CULL_IDLE_TIME", time.Hour)
		if got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %v, %v, want %v", value, got, err, want)
		}
	}
}
