package database

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Database is one primary and its replicas.
type Database struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Image string `json:"image"`
		// Replicas counts the primary too.
		Replicas int32 `json:"replicas"`
	} `json:"spec"`
	Status Status `json:"status,omitzero"`
}

// Status is what the pods last said.
type Status struct {
	Primary    string             `json:"primary,omitempty"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// DatabaseList is a list of them.
type DatabaseList struct { //nolint:revive // the scheme takes the kind from the name
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []Database `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (d *Database) DeepCopyObject() runtime.Object {
	clone := *d
	d.DeepCopyInto(&clone.ObjectMeta)
	clone.Status.Conditions = slices.Clone(d.Status.Conditions)
	return &clone
}

// DeepCopyObject implements runtime.Object.
func (l *DatabaseList) DeepCopyObject() runtime.Object {
	clone := &DatabaseList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for _, item := range l.Items {
		clone.Items = append(clone.Items, *item.DeepCopyObject().(*Database))
	}
	return clone
}

func addToScheme(scheme *runtime.Scheme) {
	version := schema.GroupVersion{Group: "example.com", Version: "v1"}
	scheme.AddKnownTypes(version, &Database{}, &DatabaseList{})
	metav1.AddToGroupVersion(scheme, version)
}
