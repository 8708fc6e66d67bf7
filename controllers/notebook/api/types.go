// Package api defines the Notebook resource, with Kubeflow's group and field names.
//
// +kubebuilder:object:generate=true
package api

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 object paths=.

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// AddToScheme registers the types of this package.
func AddToScheme(scheme *runtime.Scheme) {
	version := schema.GroupVersion{Group: "kubeflow.org", Version: "v1"}
	scheme.AddKnownTypes(version, &Notebook{}, &NotebookList{})
	metav1.AddToGroupVersion(scheme, version)
}

// Notebook is one notebook server.
//
// +kubebuilder:object:root=true
type Notebook struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   NotebookSpec   `json:"spec"`
	Status NotebookStatus `json:"status,omitzero"`
}

// NotebookList is a list of Notebooks.
//
// +kubebuilder:object:root=true
type NotebookList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Notebook `json:"items"`
}

// NotebookSpec is the pod that the user asks for.
type NotebookSpec struct {
	Template Template `json:"template"`
}

// Template is a pod template without metadata.
type Template struct {
	Spec corev1.PodSpec `json:"spec"`
}

// NotebookStatus mirrors the pod. The schema requires all three fields.
type NotebookStatus struct {
	// Conditions must not be nil in a write: the server refuses a null.
	Conditions     []Condition           `json:"conditions"`
	ReadyReplicas  int32                 `json:"readyReplicas"`
	ContainerState corev1.ContainerState `json:"containerState"`
}

// Condition is a copy of one of the pod's conditions.
type Condition struct {
	Type               corev1.PodConditionType `json:"type"`
	Status             corev1.ConditionStatus  `json:"status"`
	LastProbeTime      metav1.Time             `json:"lastProbeTime,omitzero"`
	LastTransitionTime metav1.Time             `json:"lastTransitionTime,omitzero"`
	Reason             string                  `json:"reason,omitempty"`
	Message            string                  `json:"message,omitempty"`
}
