package project

import (
	"math"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
)

const likenessKey = "unsettle.dev/likeness"

// IsLikeness reports whether an object is one of a Manager's Likenesses.
func IsLikeness(object *unstructured.Unstructured) bool {
	return object.GetAnnotations()[likenessKey] != ""
}

// Likenesses are the Deployment, the ReplicaSet and the pods that a controller may look up as its own. Each comes after its owner,
// whose UID it lacks. Kubernetes and the node leave them alone: the Deployment is paused with no replicas, and the pods have ended.
func (m Manager) Likenesses(pods []string) (objects []*unstructured.Unstructured) {
	w := m.workload
	if w == nil {
		return nil
	}
	var owner []metav1.OwnerReference
	add := func(apiVersion, kind, name string, from metav1.ObjectMeta, value any) {
		fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(value) // it is one of Kubernetes' types
		object := &unstructured.Unstructured{Object: fields}
		object.SetAPIVersion(apiVersion)
		object.SetKind(kind)
		object.SetName(name)
		object.SetNamespace(m.Namespace)
		object.SetLabels(from.Labels)
		object.SetAnnotations(labels.Merge(from.Annotations, labels.Set{likenessKey: "true"}))
		object.SetOwnerReferences(owner)
		objects = append(objects, object)
	}
	if w.account() == defaultAccount { // a pod needs it before Kubernetes would make it
		add("v1", "ServiceAccount", defaultAccount, metav1.ObjectMeta{}, &corev1.ServiceAccount{})
	}
	template := w.Spec.Template
	if w.Kind == "Deployment" {
		none, selector := new(int32), &metav1.LabelSelector{MatchLabels: template.Labels}
		add("apps/v1", "Deployment", w.Name, w.ObjectMeta, &appsv1.Deployment{Spec: appsv1.DeploymentSpec{
			Replicas: none, Paused: true, ProgressDeadlineSeconds: new(int32(math.MaxInt32)), Selector: selector, Template: template,
		}})
		owner = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "Deployment", Name: w.Name, Controller: new(true)}}
		add("apps/v1", "ReplicaSet", w.Name+"-1", template.ObjectMeta, &appsv1.ReplicaSet{Spec: appsv1.ReplicaSetSpec{Replicas: none, Selector: selector, Template: template}})
		owner = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: w.Name + "-1", Controller: new(true)}}
	}
	spec := template.Spec
	// The classes may not exist here.
	spec.SchedulerName, spec.PriorityClassName, spec.RuntimeClassName = "unsettle-none", "", nil
	for _, name := range pods {
		add("v1", "Pod", name, template.ObjectMeta, &corev1.Pod{Spec: spec, Status: corev1.PodStatus{Phase: corev1.PodSucceeded}})
	}
	return objects
}
