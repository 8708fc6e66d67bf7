// Package database is an operator of a made-up database with one primary. It asks
// each pod for its role, promotes one if none leads, and has the rest follow that.
package database

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
)

// keepsOldPrimary gives orders only to replicas. A primary that was replaced while
// it was away comes back from its claim as a primary, and there are then two.
const keepsOldPrimary = "keeps-old-primary"

// Defects are the bugs that Setup can bring back.
var Defects = []string{keepsOldPrimary}

// nameLabel has the Database of a pod. The pod's own agent keeps roleLabel.
const nameLabel, roleLabel = "example.com/database", "role"

type reconciler struct {
	client.Client
	defect string
}

// Setup adds the controller to a manager.
func Setup(mgr ctrl.Manager, defect string) error {
	addToScheme(mgr.GetScheme())
	return ctrl.NewControllerManagedBy(mgr).For(&Database{}).
		Owns(&appsv1.StatefulSet{}).Owns(&corev1.Service{}).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(databaseOf)).
		Complete(&reconciler{mgr.GetClient(), defect})
}

func databaseOf(_ context.Context, pod client.Object) []ctrl.Request {
	name, ok := pod.GetLabels()[nameLabel]
	if !ok {
		return nil
	}
	return []ctrl.Request{{NamespacedName: types.NamespacedName{Namespace: pod.GetNamespace(), Name: name}}}
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	db := &Database{}
	if err := r.Get(ctx, request.NamespacedName, db); err != nil || db.DeletionTimestamp != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	set, err := r.keepChildren(ctx, db)
	var members []*member
	if err == nil {
		members, err = r.askMembers(ctx, db)
	}
	if err == nil {
		err = r.assignRoles(ctx, members)
	}
	return ctrl.Result{}, errors.Join(err, r.report(ctx, db, set, members, err))
}

func (r *reconciler) keepChildren(ctx context.Context, db *Database) (*appsv1.StatefulSet, error) {
	name := metav1.ObjectMeta{Namespace: db.Namespace, Name: db.Name}
	service, set := &corev1.Service{ObjectMeta: name}, &appsv1.StatefulSet{ObjectMeta: name}
	_, serviceErr := ctrl.CreateOrUpdate(ctx, r.Client, service, func() error {
		service.Spec.Selector = map[string]string{nameLabel: db.Name, roleLabel: primary}
		if len(service.Spec.Ports) == 0 {
			service.Spec.Ports = []corev1.ServicePort{{Port: port}}
		}
		return ctrl.SetControllerReference(db, service, r.Scheme())
	})
	_, setErr := ctrl.CreateOrUpdate(ctx, r.Client, set, func() error {
		if set.ResourceVersion == "" {
			set.Spec = newSetSpec(db)
		}
		set.Spec.Replicas = &db.Spec.Replicas
		set.Spec.Template.Spec.Containers[0].Image = db.Spec.Image
		return ctrl.SetControllerReference(db, set, r.Scheme())
	})
	return set, errors.Join(serviceErr, setErr)
}

func newSetSpec(db *Database) appsv1.StatefulSetSpec {
	labels := map[string]string{nameLabel: db.Name, "app": "database"}
	return appsv1.StatefulSetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec: corev1.PodSpec{Containers: []corev1.Container{
				{Name: "server", VolumeMounts: []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}},
			}},
		},
		VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{
			ObjectMeta: metav1.ObjectMeta{Name: "data"},
			Spec: corev1.PersistentVolumeClaimSpec{
				AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
			},
		}},
	}
}

// report writes the status. failure is what kept the reconcile from its end, if anything.
func (r *reconciler) report(ctx context.Context, db *Database, set *appsv1.StatefulSet, members []*member, failure error) error {
	before := db.DeepCopyObject().(*Database)
	primaries := slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return m.Role != primary })
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, ObservedGeneration: db.Generation}
	switch {
	case failure != nil:
		ready.Reason, ready.Message = "Retrying", "a child or a pod did not take a request"
	case len(primaries) > 1:
		ready.Reason, ready.Message = "SplitBrain", fmt.Sprintf("%d pods are primaries", len(primaries))
	case len(members) != int(db.Spec.Replicas):
		ready.Reason, ready.Message = "Degraded", fmt.Sprintf("%d of %d pods are ready", len(members), db.Spec.Replicas)
	case set.Status.ObservedGeneration != set.Generation || set.Status.UpdatedReplicas != db.Spec.Replicas:
		ready.Reason, ready.Message = "Updating", "some pods have the old image"
	default:
		ready.Status, ready.Reason = metav1.ConditionTrue, "Replicating"
	}
	meta.SetStatusCondition(&db.Status.Conditions, ready)
	if len(primaries) > 0 {
		db.Status.Primary = leaderOf(members).name
	}
	if reflect.DeepEqual(before.Status, db.Status) {
		return nil
	}
	return client.IgnoreNotFound(r.Status().Update(ctx, db))
}
