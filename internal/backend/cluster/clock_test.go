//go:build linux && amd64

package cluster

import (
	"os"
	"strconv"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/unsettle-k8s/unsettle/internal/backend/assets"
)

// Each run begins by putting the time of day back. The test lasts until the API server's keepalive would take etcd for dead.
func TestWritesSucceedAfterTheTimeOfDayWentBack(t *testing.T) {
	ctx := t.Context()
	c := must(Start(ctx, must(assets.Ensure(ctx, "", os.Stderr)), nil, 1))
	defer c.Stop()
	if err := c.ResetClock(); err != nil {
		t.Fatal(err)
	}
	c.SetTime(-10 * time.Minute)
	maps := must(kubernetes.NewForConfig(c.Config)).CoreV1().ConfigMaps("default")
	until := time.Now().Add(45 * time.Second)
	var writers sync.WaitGroup
	for i := range 8 { // so that a write is always under way
		writers.Go(func() {
			written := must(maps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: strconv.Itoa(i)}}, metav1.CreateOptions{}))
			var err error
			for err == nil && time.Now().Before(until) {
				written.Data = map[string]string{"after": written.ResourceVersion}
				written, err = maps.Update(ctx, written, metav1.UpdateOptions{})
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
}
