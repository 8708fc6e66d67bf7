package kubelet

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"
)

func (k *Kubelet) watchAll() error {
	core := k.client.RESTClient()
	var all errgroup.Group
	all.Go(func() error { return k.claims.watch("persistentvolumeclaims", &corev1.PersistentVolumeClaim{}) })
	if k.opts.Cluster != nil {
		volumes := newCrew(k, "volume", k.binder.tendVolume, func(*corev1.PersistentVolume) {})
		all.Go(func() error { return volumes.watch("persistentvolumes", &corev1.PersistentVolume{}) })
	}
	if c := k.opts.Cluster; c != nil && !c.NoLoadBalancers {
		all.Go(func() error {
			return newCrew(k, "service", k.tendService, func(*corev1.Service) {}).watch("services", &corev1.Service{})
		})
	}
	all.Go(func() error {
		if k.opts.Cluster != nil { // first, or pods would find no node
			if err := k.nodes.watch("nodes", &corev1.Node{}); err != nil {
				return err
			}
		}
		return watch(k, core, "pods", &corev1.Pod{}, k.podChanged, k.podGone)
	})
	return all.Wait()
}

// isNewer is needed as a watch runs behind a worker's own reads and writes.
func isNewer(a, than metav1.Object) bool {
	order, err := resourceversion.CompareResourceVersion(a.GetResourceVersion(), than.GetResourceVersion())
	return err != nil || order > 0
}

type object interface {
	runtime.Object
	metav1.Object
}

// watch returns once changed has been given every existing object. An object
// that is replaced under its name is reported gone.
func watch[T object](k *Kubelet, client cache.Getter, resource string, kind T, changed func(context.Context, T), gone func(T)) error {
	ctx := k.alive
	source := cache.NewListWatchFromClient(client, resource, metav1.NamespaceAll, fields.Everything())
	listed := false
	firstListFailed := make(chan error, 1)
	list := source.ListWithContextFunc
	source.ListWithContextFunc = func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		objects, err := list(ctx, opts)
		switch {
		case err == nil:
			listed = true
		case !listed:
			select {
			case firstListFailed <- fmt.Errorf("list %s: %w", resource, err):
			default:
			}
		}
		return objects, err
	}

	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: plainList{source},
		ObjectType:    kind,
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc: func(added any) { changed(ctx, added.(T)) },
			UpdateFunc: func(before, after any) {
				changed(ctx, after.(T))
				if before.(T).GetUID() != after.(T).GetUID() {
					gone(before.(T))
				}
			},
			DeleteFunc: func(deleted any) {
				if missed, ok := deleted.(cache.DeletedFinalStateUnknown); ok {
					deleted = missed.Obj
				}
				if last, ok := deleted.(T); ok {
					gone(last)
				}
			},
		},
	})
	k.goroutines.Go(func() { informer.RunWithContext(ctx) })
	select {
	case <-informer.HasSyncedChecker().Done():
		return nil
	case err := <-firstListFailed:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// plainList opts out of streaming lists, which wait for the server's cache to
// catch up with etcd and so can take 100 ms.
type plainList struct{ *cache.ListWatch }

func (plainList) IsWatchListSemanticsUnSupported() bool { return true }
