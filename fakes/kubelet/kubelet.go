package kubelet

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	policyv1client "k8s.io/client-go/kubernetes/typed/policy/v1"
	storagev1client "k8s.io/client-go/kubernetes/typed/storage/v1"
	"k8s.io/client-go/rest"
)

const (
	defaultBackOff = 200 * time.Millisecond
	// drainTimeout bounds how long Stop waits for a server that does not answer.
	drainTimeout = 5 * time.Second
)

// Options configure a Kubelet. The zero value runs healthy pods, at once, in
// all namespaces.
//
// The functions are called concurrently and with no lock held. They may call
// Busy, Wake and Recheck, but not Stop.
type Options struct {
	// Cluster, if set, describes the nodes and turns on what a real cluster checks.
	// Without it there is one node, which takes and starts every pod.
	Cluster *Cluster

	// Pace blocks until a pod may take its next stage, or until ctx ends. It is
	// called once for each visible stage of each pod, except the binding and
	// the first status. The stage is chosen after it returns. With a Cluster,
	// it also paces a volume's expansion and a load balancer's address.
	Pace func(ctx context.Context)

	// Brisk reports whether a pod may come up, and go, in one stage. It then
	// neither waits for Pace, nor shows a status that the next would replace.
	Brisk func() bool

	// Faults reports whether failure strikes now. It must not modify its
	// arguments. The container is nil for the failures of a whole pod: [Kill],
	// [Pending], [Unschedulable] and [StuckTerminating], and those that are asked
	// about only with a Cluster: [Evict], [Cordon], [Drain] and [NodeLoss].
	//
	// Each true answer about a momentary failure is acted on exactly once. A
	// [Failure.Lasting] one may be asked about any number of times. Call
	// [Kubelet.Recheck] when the answers change.
	Faults func(pod *corev1.Pod, container *corev1.Container, failure Failure) bool

	// BackOff is the first restart or pull back-off. It stands for a real
	// kubelet's 10 s, and doubles up to 30 times itself. The default is 200 ms.
	BackOff time.Duration

	// Ahead is how far the cluster's clock is ahead of the real one. It must never fall.
	// Call [Kubelet.Wake] when it has grown, for the back-offs that have run out.
	Ahead func() time.Duration

	// OnIdle is called whenever [Kubelet.Busy] turns false.
	OnIdle func()

	// OnError is told of API errors that the kubelet could not get past.
	OnError func(error)
}

func (o Options) withDefaults() Options {
	o.BackOff = cmp.Or(o.BackOff, defaultBackOff)
	if o.Pace == nil {
		o.Pace = func(context.Context) {}
	}
	if o.Brisk == nil {
		o.Brisk = func() bool { return false }
	}
	if o.Faults == nil {
		o.Faults = func(*corev1.Pod, *corev1.Container, Failure) bool { return false }
	}
	if o.Ahead == nil {
		o.Ahead = func() time.Duration { return 0 }
	}
	if o.OnIdle == nil {
		o.OnIdle = func() {}
	}
	if o.OnError == nil {
		o.OnError = func(error) {}
	}
	return o
}

// Kubelet is a running fake node.
type Kubelet struct {
	opts    Options
	client  corev1client.CoreV1Interface
	storage storagev1client.StorageV1Interface

	alive      context.Context
	cancel     context.CancelFunc
	goroutines sync.WaitGroup
	// requests outlives cancel: the server may still apply a write that its
	// client has given up on, so Stop waits for the answer.
	requests context.Context
	abandon  context.CancelFunc

	binder binder

	mu         sync.Mutex
	busy       int // tasks
	pods       map[types.UID]*podWorker
	claims     *crew[*corev1.PersistentVolumeClaim]
	nodes      *crew[*corev1.Node]
	nodeStates map[string]*nodeState
	addresses  addressPool

	caches
}

// Start registers a Ready node and runs every pod of the cluster on it, until
// ctx ends or Stop is called. It returns once its watches are up.
func Start(ctx context.Context, config *rest.Config, opts Options) (*Kubelet, error) {
	if opts.BackOff < 0 {
		return nil, fmt.Errorf("kubelet: BackOff is %s, must not be negative", opts.BackOff)
	}
	layout := cmp.Or(opts.Cluster, &Cluster{})
	if err := layout.validate(); err != nil {
		return nil, fmt.Errorf("kubelet: %w", err)
	}
	config = rest.CopyConfig(config)
	config.QPS, config.RateLimiter = -1, nil
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	config.UserAgent = cmp.Or(config.UserAgent, "kubelet")
	config.WarningHandlerWithContext = rest.NoWarnings{}
	client, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("kubelet: %w", err)
	}
	// These two cannot fail where the first did not.
	storage, policy := storagev1client.NewForConfigOrDie(config), policyv1client.NewForConfigOrDie(config)

	k := &Kubelet{
		opts:   opts.withDefaults(),
		client: client, storage: storage,
		pods:       map[types.UID]*podWorker{},
		nodeStates: map[string]*nodeState{},
	}
	k.binder.Kubelet = k
	version, err := serverVersion(ctx, client.RESTClient())
	if err != nil {
		return nil, fmt.Errorf("kubelet: read the server's version: %w", err)
	}
	for _, node := range layout.nodes(version, k.now()) {
		if err := registerNode(ctx, client.Nodes(), node); err != nil {
			return nil, fmt.Errorf("kubelet: register node: %w", err)
		}
		k.addresses.reserve(addressOf(node))
	}
	k.claims = newCrew(k, "claim", k.binder.tendClaim, k.wakeUsers)
	k.nodes = newCrew(k, "node", k.tendNode, func(*corev1.Node) { k.wakeUnbound() })
	k.caches = newCaches(k, policy.RESTClient())
	k.requests, k.abandon = context.WithCancel(context.WithoutCancel(ctx))
	k.alive, k.cancel = context.WithCancel(ctx)
	if err := k.watchAll(); err != nil {
		k.Stop()
		return nil, fmt.Errorf("kubelet: %w", err)
	}
	return k, nil
}

// Stop returns when no more writes will be made. The node, its pods and its
// volumes stay, and a later Start carries on with them.
func (k *Kubelet) Stop() {
	k.cancel()
	defer k.abandon()
	defer time.AfterFunc(drainTimeout, k.abandon).Stop()
	k.goroutines.Wait()
}

// Busy reports whether a stage is pending: waiting for Pace, waiting out an
// early back-off, or being written. A pod that is held by a lasting failure,
// or is backing off in an established loop, is not busy.
func (k *Kubelet) Busy() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.busy > 0
}

// Recheck says that the answers of [Options.Faults] may have changed. It does
// not block. Busy is true until every pod has been looked at again, and a
// container in an established loop is tried again at once.
func (k *Kubelet) Recheck() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, w := range k.pods {
		w.recheck = true
		w.wake()
	}
	k.nodes.wakeAll()
}

// Wake says that [Options.Ahead] has grown. Unlike Recheck, it cuts no back-off short.
func (k *Kubelet) Wake() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, w := range k.pods {
		w.wake()
	}
	k.nodes.wakeAll()
}

// routine reports whether err only says that an object is going or has changed.
func routine(err error) bool {
	return apierrors.IsNotFound(err) || apierrors.IsConflict(err) ||
		apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}
