package main

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Depot is a server, its sidecar and its data.
type Depot struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Server   part   `json:"server"`
		Sidecar  part   `json:"sidecar"`
		Replicas int32  `json:"replicas"`
		LogLevel string `json:"logLevel,omitempty"`
		// Licence names a Secret.
		Licence     string `json:"licence,omitempty"`
		Headless    bool   `json:"headless,omitempty"`
		Autoscaling bool   `json:"autoscaling,omitempty"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64              `json:"observedGeneration,omitempty"`
		Conditions         []metav1.Condition `json:"conditions,omitempty"`
		Updated            int32              `json:"updated,omitempty"`
		Remark             string             `json:"remark,omitempty"`
	} `json:"status"`
}

type part struct {
	Image     string                      `json:"image"`
	Resources corev1.ResourceRequirements `json:"resources,omitzero"`
}

// DepotList is what the cache reads.
type DepotList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Depot `json:"items"`
}

func clone[T any](value *T) *T {
	text, _ := json.Marshal(value) // it was read from JSON
	c := new(T)
	_ = json.Unmarshal(text, c)
	return c
}

// DeepCopyObject makes it a runtime.Object.
func (d *Depot) DeepCopyObject() runtime.Object { return clone(d) }

// DeepCopyObject makes it a runtime.Object.
func (l *DepotList) DeepCopyObject() runtime.Object { return clone(l) }

func addToScheme(scheme *runtime.Scheme) {
	version := schema.GroupVersion{Group: "example.com", Version: "v1"}
	scheme.AddKnownTypes(version, &Depot{}, &DepotList{})
	metav1.AddToGroupVersion(scheme, version)
}
