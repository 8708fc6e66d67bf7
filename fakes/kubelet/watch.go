package kubelet

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

func (k *Kubelet) watchAll(ctx context.Context) error {
	if err := watch(ctx, k, "pods", &corev1.Pod{}, k.podChanged, k.podGone); err != nil {
		return err
	}
	return watch(ctx, k, "persistentvolumeclaims", &corev1.PersistentVolumeClaim{}, k.claimChanged, k.claimGone)
}

type object interface {
	runtime.Object
	metav1.Object
}

// watch returns once changed has been given every existing object. An object
// that is replaced under its name is reported gone.
func watch[T object](ctx context.Context, k *Kubelet, resource string, kind T, changed func(context.Context, T), gone func(T)) error {
	source := cache.NewListWatchFromClient(k.client.RESTClient(), resource, metav1.NamespaceAll, fields.Everything())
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
