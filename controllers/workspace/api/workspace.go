// Package api defines the Workspace and WorkspaceKind resources, with Kubeflow's
// group and field names. The types hold only the fields that the controller
// uses, so a whole object must never be written back from them.
//
// +kubebuilder:object:generate=true
package api

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 object paths=.

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// AddToScheme registers the types of this package.
func AddToScheme(scheme *runtime.Scheme) {
	version := schema.GroupVersion{Group: "kubeflow.org", Version: "v1beta1"}
	scheme.AddKnownTypes(version, &Workspace{}, &WorkspaceList{}, &WorkspaceKind{}, &WorkspaceKindList{})
	metav1.AddToGroupVersion(scheme, version)
}

// Workspace is one pod, made from options that its WorkspaceKind offers.
//
// +kubebuilder:object:root=true
type Workspace struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   WorkspaceSpec   `json:"spec"`
	Status WorkspaceStatus `json:"status,omitzero"`
}

// WorkspaceList is a list of Workspaces.
//
// +kubebuilder:object:root=true
type WorkspaceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Workspace `json:"items"`
}

// WorkspaceSpec holds the user's choices.
type WorkspaceSpec struct {
	// Kind is the name of a WorkspaceKind.
	Kind        string      `json:"kind"`
	Paused      bool        `json:"paused,omitempty"`
	PodTemplate PodTemplate `json:"podTemplate"`
}

// PodTemplate is the Workspace's share of its pod.
type PodTemplate struct {
	PodMetadata PodMetadata   `json:"podMetadata,omitzero"`
	Volumes     Volumes       `json:"volumes"`
	Options     ChosenOptions `json:"options"`
}

// PodMetadata is added to the pod.
type PodMetadata struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// Volumes are the claims to mount.
type Volumes struct {
	// Home is the name of a claim. The kind says where it is mounted.
	Home string       `json:"home,omitempty"`
	Data []DataVolume `json:"data,omitempty"`
}

// DataVolume mounts a claim at a path.
type DataVolume struct {
	PVCName   string `json:"pvcName"`
	MountPath string `json:"mountPath"`
	ReadOnly  bool   `json:"readOnly,omitempty"`
}

// ChosenOptions are the IDs of two of the kind's options.
type ChosenOptions struct {
	ImageConfig string `json:"imageConfig"`
	PodConfig   string `json:"podConfig"`
}

// State sums up a Workspace. Kubeflow offers Connect only in StateRunning.
type State string

// The states that the controller reports.
const (
	StatePending     State = "Pending"
	StateRunning     State = "Running"
	StateTerminating State = "Terminating"
	StatePaused      State = "Paused"
	StateError       State = "Error"
)

// WorkspaceStatus is what the controller observed.
type WorkspaceStatus struct {
	State        State  `json:"state"`
	StateMessage string `json:"stateMessage"`
	// PauseTime is when StatePaused began, in Unix milliseconds, or 0.
	PauseTime int64 `json:"pauseTime"`
	// PendingRestart is true while a chosen option is redirected.
	PendingRestart     bool           `json:"pendingRestart"`
	PodTemplateOptions OptionStatuses `json:"podTemplateOptions"`
	PodTemplatePod     PodStatus      `json:"podTemplatePod"`
}

// OptionStatuses say where the chosen options lead.
type OptionStatuses struct {
	ImageConfig OptionStatus `json:"imageConfig"`
	PodConfig   OptionStatus `json:"podConfig"`
}

// OptionStatus is the outcome of following an option's redirects.
type OptionStatus struct {
	// Desired is the ID at the end of the chain.
	Desired       string         `json:"desired,omitempty"`
	RedirectChain []RedirectStep `json:"redirectChain,omitempty"`
}

// RedirectStep is one redirect, between two option IDs.
type RedirectStep struct {
	Source string `json:"source"`
	Target string `json:"target"`
}

// PodStatus tells a client whose logs to read. Name is empty when there is no pod.
type PodStatus struct {
	Name           string      `json:"name"`
	NodeName       string      `json:"nodeName"`
	Containers     []Container `json:"containers,omitempty"`
	InitContainers []Container `json:"initContainers,omitempty"`
}

// Container names one of the pod's containers.
type Container struct {
	Name string `json:"name"`
}
