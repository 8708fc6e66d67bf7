package proxy

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	restwatch "k8s.io/client-go/rest/watch"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// bookmarking serves a watch with a bookmark after every event. A real server sends one a minute.
func bookmarking(truth []sighting, encoding string) http.HandlerFunc {
	info, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), encoding)
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", encoding+";stream=watch")
		w.(http.Flusher).Flush()
		frames := streaming.NewEncoder(info.StreamSerializer.NewFrameWriter(w), info.StreamSerializer.Serializer)
		encoder := restwatch.NewEncoder(frames, scheme.Codecs.EncoderForVersion(info.Serializer, corev1.SchemeGroupVersion))
		for _, s := range truth[history.ParseVersion(r.URL.Query().Get("resourceVersion")):] {
			for _, kind := range []watch.EventType{s.kind, watch.Bookmark} {
				meta := metav1.ObjectMeta{Name: s.name, ResourceVersion: strconv.FormatUint(s.version, 10)}
				_ = encoder.Encode(&watch.Event{Type: kind, Object: &corev1.ConfigMap{ObjectMeta: meta}}) // a fault may have hung up
			}
		}
	}
}

func TestBookmarksStayBehindEvents(t *testing.T) {
	truth := make([]sighting, 30)
	for i := range truth {
		truth[i] = sighting{kind: watch.Added, name: strconv.Itoa(i), version: uint64(i + 1)}
	}
	truth[len(truth)-1].name = lastName
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			encoding := wires[seed%2].encoding
			server := httptest.NewServer(bookmarking(truth, encoding))
			defer server.Close()
			r := startProxy(t, &rest.Config{Host: server.URL})
			r.config.ContentType, r.config.QPS = encoding, -1
			r.proxied = must(kubernetes.NewForConfig(r.config)).CoreV1().ConfigMaps("default")
			random := rand.New(rand.NewPCG(seed, 0))
			for _, action := range []scenario.Action{scenario.Hold, scenario.Delay, scenario.Close, scenario.Hold, scenario.Close} {
				r.inject(scenario.Watch, scenario.Fault{Do: action, Skip: random.IntN(20), Times: 2, For: scenario.Duration(5 * time.Millisecond)})
			}
			var seen []sighting
			if err := r.follow("0", &seen); err != nil {
				t.Fatal(err)
			}
			if err := validate(truth, seen); err != nil {
				t.Errorf("seed %d: %v", seed, err)
			}
			if len(seen) < 2*len(truth)-1 {
				t.Errorf("seed %d: got %d events and bookmarks, want %d", seed, len(seen), 2*len(truth)-1)
			}
		})
	}
}
