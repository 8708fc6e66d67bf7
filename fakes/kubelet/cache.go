package kubelet

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/podinfo"
)

// caches have the kinds that most pods do not need, so each is watched only from its first use.
type caches struct {
	configMaps        *lazyCache[*corev1.ConfigMap]
	secrets           *lazyCache[*corev1.Secret]
	namespaces        *lazyCache[*corev1.Namespace]
	persistentVolumes *lazyCache[*corev1.PersistentVolume]
	classes           *lazyCache[*storagev1.StorageClass]
	budgets           *lazyCache[*policyv1.PodDisruptionBudget]
}

func newCaches(k *Kubelet, policy rest.Interface) caches {
	core := k.client.RESTClient()
	wakeWaiting := func() {
		for _, w := range k.pods {
			if !podinfo.Ended(w.pod) && !podinfo.Ready(w.pod) {
				w.wake()
			}
		}
	}
	wakeClaimants := func() {
		k.wakeUnbound()
		k.claims.wakeIf(func(claim *corev1.PersistentVolumeClaim) bool { return claim.Status.Phase != corev1.ClaimBound })
	}
	return caches{
		configMaps:        newLazyCache(k, core, "configmaps", &corev1.ConfigMap{}, wakeWaiting),
		secrets:           newLazyCache(k, core, "secrets", &corev1.Secret{}, wakeWaiting),
		namespaces:        newLazyCache(k, core, "namespaces", &corev1.Namespace{}, k.wakeUnbound),
		persistentVolumes: newLazyCache(k, core, "persistentvolumes", &corev1.PersistentVolume{}, wakeClaimants),
		classes:           newLazyCache(k, k.storage.RESTClient(), "storageclasses", &storagev1.StorageClass{}, wakeClaimants),
		budgets:           newLazyCache(k, policy, "poddisruptionbudgets", &policyv1.PodDisruptionBudget{}, k.nodes.wakeAll),
	}
}

type lazyCache[T object] struct {
	k        *Kubelet
	client   rest.Interface
	resource string
	kind     T
	// noticed is called at each change, under k.mu.
	noticed func()

	once    sync.Once
	objects map[types.NamespacedName]T // guarded by k.mu
}

func newLazyCache[T object](k *Kubelet, client rest.Interface, resource string, kind T, noticed func()) *lazyCache[T] {
	return &lazyCache[T]{k: k, client: client, resource: resource, kind: kind, noticed: noticed, objects: map[types.NamespacedName]T{}}
}

// start returns an error only the first time, as the watch keeps trying by itself.
func (c *lazyCache[T]) start() (err error) {
	note := func(o T, gone bool) {
		c.k.mu.Lock()
		defer c.k.mu.Unlock()
		if key := (types.NamespacedName{Namespace: o.GetNamespace(), Name: o.GetName()}); !gone {
			c.objects[key] = o
		} else if known, ok := c.objects[key]; ok && known.GetUID() == o.GetUID() {
			delete(c.objects, key)
		}
		c.noticed()
	}
	c.once.Do(func() {
		err = watch(c.k, c.client, c.resource, c.kind, func(_ context.Context, o T) { note(o, false) }, func(o T) { note(o, true) })
	})
	return err
}

// get returns the zero value for an object that does not exist. If it has none
// that is good enough, it asks the server, as the watch may be behind.
func (c *lazyCache[T]) get(namespace, name string, enough func(T) bool) (none T, err error) {
	if err := c.start(); err != nil {
		return none, err
	}
	c.k.mu.Lock()
	o, ok := c.objects[types.NamespacedName{Namespace: namespace, Name: name}]
	c.k.mu.Unlock()
	if ok && enough(o) {
		return o, nil
	}
	if name == "" || len(rest.IsValidPathSegmentName(name)) > 0 {
		return none, nil
	}
	o = c.kind.DeepCopyObject().(T)
	err = c.client.Get().NamespaceIfScoped(namespace, namespace != "").Resource(c.resource).Name(name).Do(c.k.requests).Into(o)
	if apierrors.IsNotFound(err) {
		return none, nil
	}
	return o, err
}

func anyWillDo[T any](T) bool { return true }

func (c *lazyCache[T]) list() ([]T, error) {
	err := c.start()
	c.k.mu.Lock()
	defer c.k.mu.Unlock()
	return slices.SortedFunc(maps.Values(c.objects), func(a, b T) int { return strings.Compare(a.GetName(), b.GetName()) }), err
}
