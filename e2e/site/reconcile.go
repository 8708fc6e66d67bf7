package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type reconciler struct {
	client.Client
	events events.EventRecorder
	// firstUID has the first Site that was seen under each name.
	firstUID map[types.NamespacedName]types.UID
}

var unlucky = rand.IntN(2) == 0

// A notReady is a state that no retry would change.
type notReady struct{ reason, message string }

func (n notReady) Error() string { return n.message }

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	site := &Site{}
	if err := r.Get(ctx, request.NamespacedName, site); err != nil || site.DeletionTimestamp != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if habits.Has("runs-once") && meta.IsStatusConditionTrue(site.Status.Conditions, "Ready") {
		return ctrl.Result{}, nil
	}
	if habits.Has("unlucky") && site.Spec.Greeting == "" && unlucky {
		panic("no greeting")
	}
	before, err := site.clone(), r.serve(ctx, site)
	if line := fmt.Sprint("dax ", site.Generation); habits.Has("diary") && !slices.Contains(site.Status.Wug, line) {
		site.Status.Wug = append(site.Status.Wug, line)
	}
	if habits.Has("stalls") {
		site.Status.Blick = nextStage(before)
	}
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Serving"}
	if why, ok := errors.AsType[notReady](err); ok {
		ready.Status, ready.Reason, ready.Message, err = metav1.ConditionFalse, why.reason, why.message, nil
	} else if apierrors.IsInvalid(err) && !habits.Has("tells-the-user") {
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, "Refused", err.Error()
	} else if err != nil {
		return ctrl.Result{}, err
	}
	if meta.SetStatusCondition(&site.Status.Conditions, ready); !equality.Semantic.DeepEqual(before.Status, site.Status) {
		err = errors.Join(err, r.Status().Update(ctx, site))
	}
	if err != nil || either("order-free") && ready.Status == metav1.ConditionFalse {
		return ctrl.Result{}, err
	}
	if habits.Has("polls-slowly") {
		return ctrl.Result{RequeueAfter: 40 * time.Minute}, nil
	}
	if habits.Has("polls") {
		return ctrl.Result{RequeueAfter: 3 * time.Minute}, nil
	}
	return ctrl.Result{RequeueAfter: 10 * time.Minute}, nil
}

// nextStage goes from zib to fep, unless the Site begins with a greeting that something outside would turn down.
func nextStage(site *Site) string {
	if site.Status.Blick == "" || site.Status.Blick == "zib" && site.Spec.Greeting == "Goodbye" {
		return "zib"
	}
	return "fep"
}

func (r *reconciler) serve(ctx context.Context, site *Site) error {
	if err := r.checkAlone(ctx, site); err != nil {
		return err
	}
	colour, err := r.colour(ctx, site)
	if err != nil {
		return err
	}
	if err := r.sections(ctx, site); err != nil {
		return err
	}
	if err := errors.Join(r.token(ctx, site), r.password(ctx, site), r.page(ctx, site, colour), r.service(ctx, site), r.commons(ctx, site), r.certificate(ctx)); err != nil {
		return err
	}
	deployment, err := r.deployment(ctx, site)
	if err == nil && habits.Has("trusts-its-cache") && meta.IsStatusConditionTrue(site.Status.Conditions, "Ready") {
		r.awaitInCache(ctx, deployment)
	}
	if err == nil && deployment.Status.ReadyReplicas < site.Spec.Replicas {
		return notReady{"Starting", "not every pod is ready"}
	}
	return err
}

// awaitInCache allows the cache less time than a slow watch takes.
func (r *reconciler) awaitInCache(ctx context.Context, child client.Object) {
	if err := wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, 700*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		return r.Get(ctx, client.ObjectKeyFromObject(child), child) == nil, nil
	}); err != nil {
		panic("what was just written is not in the cache")
	}
}

func (r *reconciler) checkAlone(ctx context.Context, site *Site) error {
	if !habits.Has("neighbours-apart-legally") {
		return nil
	}
	sites, err := r.sitesIn(ctx, site.Namespace)
	if slices.ContainsFunc(sites, func(other Site) bool { return other.Name != site.Name && other.Status.Published }) {
		return notReady{"Duplicate", "a namespace can have only one Site"}
	}
	return err
}

func (r *reconciler) colour(ctx context.Context, site *Site) (string, error) {
	if site.Spec.Theme == "" {
		return "white", nil
	}
	theme := &corev1.ConfigMap{}
	switch err := r.Get(ctx, client.ObjectKey{Namespace: site.Namespace, Name: site.Spec.Theme}, theme); {
	case !apierrors.IsNotFound(err):
		return theme.Data["colour"], err
	case habits.Has("order-free-legally"):
		return "", notReady{"NoTheme", fmt.Sprintf("there is no ConfigMap %s; this is permanent, so create the Site again", site.Spec.Theme)}
	}
	return "", notReady{"Waiting", "waiting for the theme"}
}

func (r *reconciler) sitesIn(ctx context.Context, namespace string) ([]Site, error) {
	var sites SiteList
	err := r.List(ctx, &sites, client.InNamespace(namespace))
	return sites.Items, err
}

func (r *reconciler) usersOfTheme(ctx context.Context, theme client.Object) (requests []ctrl.Request) {
	sites, _ := r.sitesIn(ctx, theme.GetNamespace()) // it reads the cache
	for _, site := range sites {
		if site.Spec.Theme == theme.GetName() {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&site)})
		}
	}
	return requests
}
