package main

import (
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const finalizer = "example.com/licence"

type reconciler struct {
	client.Client
	live client.Reader
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	depot := &Depot{}
	if err := r.Get(ctx, request.NamespacedName, depot); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if depot.DeletionTimestamp != nil {
		return ctrl.Result{}, r.finalize(ctx, depot)
	}
	if either("cannot-go") && controllerutil.AddFinalizer(depot, finalizer) {
		return ctrl.Result{}, r.Update(ctx, depot)
	}
	before := clone(depot)
	depot.Status.Remark = ""
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse}
	reason, err := r.serve(ctx, depot)
	switch ready.Reason = reason; {
	case apierrors.IsInvalid(err):
		ready.Reason, ready.Message = "Refused", err.Error()
	case err != nil:
		return ctrl.Result{}, err
	case reason == "Serving":
		ready.Status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&depot.Status.Conditions, ready)
	if depot.Status.ObservedGeneration = depot.Generation; !equality.Semantic.DeepEqual(before.Status, depot.Status) {
		if err := r.Status().Update(ctx, depot); err != nil {
			return ctrl.Result{}, err
		}
	}
	if either("polls-them-all") || legally("stays-broken") {
		return ctrl.Result{RequeueAfter: time.Minute}, r.poll(ctx, depot)
	}
	return ctrl.Result{}, nil
}

// serve returns the reason for the condition Ready.
func (r *reconciler) serve(ctx context.Context, depot *Depot) (string, error) {
	licence, err := r.licence(ctx, depot)
	if apierrors.IsNotFound(err) {
		return "NoLicence", nil
	} else if err != nil {
		return "", err
	}
	if err := errors.Join(r.settings(ctx, depot, licence), r.claim(ctx, depot), r.service(ctx, depot), r.autoscaler(ctx, depot)); err != nil {
		return "", err
	}
	deployment, rewritten, err := r.deployment(ctx, depot)
	if err != nil {
		return "", err
	}
	if either("waits-in-line") {
		r.awaitPods(ctx, deployment)
	}
	if legally("lies") {
		depot.Status.Updated = deployment.Status.UpdatedReplicas
	}
	available := deployment.Status.AvailableReplicas >= *deployment.Spec.Replicas
	if !isRolledOut(deployment) && (!available || !either("lies")) || rewritten && habits.Has("fights-a-webhook") || habits.Has("never-ready") {
		return "Progressing", nil
	}
	return "Serving", nil
}

func isRolledOut(d *appsv1.Deployment) bool {
	s, n := d.Status, *d.Spec.Replicas
	return s.ObservedGeneration == d.Generation && s.UpdatedReplicas == n && s.AvailableReplicas == n && s.Replicas == n
}

func (r *reconciler) licence(ctx context.Context, depot *Depot) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	if depot.Spec.Licence == "" {
		return secret, nil
	}
	return secret, r.live.Get(ctx, client.ObjectKey{Namespace: depot.Namespace, Name: depot.Spec.Licence}, secret)
}

// finalize hands the licence back.
func (r *reconciler) finalize(ctx context.Context, depot *Depot) error {
	if _, err := r.licence(ctx, depot); err != nil && either("cannot-go") {
		if depot.Status.Remark == "" && legally("cannot-go") {
			depot.Status.Remark = "it cannot go until its licence is back"
			return r.Status().Update(ctx, depot)
		}
		return nil
	}
	if controllerutil.RemoveFinalizer(depot, finalizer) {
		return client.IgnoreNotFound(r.Update(ctx, depot))
	}
	return nil
}

// awaitPods keeps the only worker busy.
func (r *reconciler) awaitPods(ctx context.Context, deployment *appsv1.Deployment) {
	limit := 10 * time.Minute
	if legally("waits-in-line") {
		limit = 20 * time.Second
	}
	_ = wait.PollUntilContextTimeout(ctx, time.Second, limit, true, func(ctx context.Context) (bool, error) { // the status tells how it ended
		return r.Get(ctx, client.ObjectKeyFromObject(deployment), deployment) != nil || isRolledOut(deployment), nil
	})
}

// poll asks the server for a Depot's own Service, or for those of all.
func (r *reconciler) poll(ctx context.Context, depot *Depot) error {
	requests := []ctrl.Request{{NamespacedName: client.ObjectKeyFromObject(depot)}}
	if habits.Has("polls-them-all") {
		requests = r.neighbours(ctx, depot)
	}
	for _, request := range requests {
		if err := r.live.Get(ctx, request.NamespacedName, &corev1.Service{}); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
