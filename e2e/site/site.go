package main

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Site is a web page and the pods that serve it.
type Site struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Image    string            `json:"image"`
		Replicas int32             `json:"replicas"`
		Greeting string            `json:"greeting,omitempty"`
		Env      map[string]string `json:"env,omitempty"`
		Theme    string            `json:"theme,omitempty"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions,omitempty"`
		// Published is set once there has been a Service.
		Published bool `json:"published,omitempty"`
		// Wug has a line for each generation, and Blick the greeting that is not taken.
		Wug   []string `json:"wug,omitempty"`
		Blick string   `json:"blick,omitempty"`
	} `json:"status"`
}

// SiteList is what the cache reads.
type SiteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Site `json:"items"`
}

func (s *Site) clone() *Site {
	c := *s
	c.ObjectMeta, c.Spec.Env, c.Status.Conditions = *s.DeepCopy(), maps.Clone(s.Spec.Env), slices.Clone(s.Status.Conditions)
	c.Status.Wug = slices.Clone(s.Status.Wug)
	return &c
}

// DeepCopyObject makes it a runtime.Object.
func (s *Site) DeepCopyObject() runtime.Object { return s.clone() }

// DeepCopyObject makes it a runtime.Object.
func (l *SiteList) DeepCopyObject() runtime.Object {
	c := &SiteList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for _, site := range l.Items {
		c.Items = append(c.Items, *site.clone())
	}
	return c
}

func addToScheme(scheme *runtime.Scheme) {
	version := schema.GroupVersion{Group: "example.com", Version: "v1"}
	scheme.AddKnownTypes(version, &Site{}, &SiteList{})
	metav1.AddToGroupVersion(scheme, version)
}
