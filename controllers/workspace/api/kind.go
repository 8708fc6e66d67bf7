package api

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// WorkspaceKind is an administrator's template for Workspaces. It is cluster-scoped.
//
// +kubebuilder:object:root=true
type WorkspaceKind struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   KindSpec   `json:"spec"`
	Status KindStatus `json:"status,omitzero"`
}

// WorkspaceKindList is a list of WorkspaceKinds.
//
// +kubebuilder:object:root=true
type WorkspaceKindList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []WorkspaceKind `json:"items"`
}

// KindSpec is the spec of a WorkspaceKind.
type KindSpec struct {
	PodTemplate KindPodTemplate `json:"podTemplate"`
}

// KindPodTemplate is the kind's share of a Workspace's pod.
type KindPodTemplate struct {
	PodMetadata              PodMetadata                `json:"podMetadata,omitzero"`
	ServiceAccount           ServiceAccount             `json:"serviceAccount,omitzero"`
	Probes                   Probes                     `json:"probes,omitzero"`
	VolumeMounts             VolumeMounts               `json:"volumeMounts"`
	ExtraEnv                 []corev1.EnvVar            `json:"extraEnv,omitempty"`
	ExtraVolumes             []corev1.Volume            `json:"extraVolumes,omitempty"`
	ExtraVolumeMounts        []corev1.VolumeMount       `json:"extraVolumeMounts,omitempty"`
	SecurityContext          *corev1.PodSecurityContext `json:"securityContext,omitempty"`
	ContainerSecurityContext *corev1.SecurityContext    `json:"containerSecurityContext,omitempty"`
	Options                  Options                    `json:"options"`
}

// ServiceAccount names an account in the Workspace's namespace.
type ServiceAccount struct {
	Name string `json:"name,omitempty"`
}

// Probes are those of the main container.
type Probes struct {
	StartupProbe   *corev1.Probe `json:"startupProbe,omitempty"`
	LivenessProbe  *corev1.Probe `json:"livenessProbe,omitempty"`
	ReadinessProbe *corev1.Probe `json:"readinessProbe,omitempty"`
}

// VolumeMounts holds the path of the home volume.
type VolumeMounts struct {
	Home string `json:"home"`
}

// Options are what a Workspace can choose from.
type Options struct {
	ImageConfig ImageConfig `json:"imageConfig"`
	PodConfig   PodConfig   `json:"podConfig"`
}

// Option is what image and pod options have in common.
type Option struct {
	ID       string    `json:"id"`
	Redirect *Redirect `json:"redirect,omitempty"`
}

// Redirect marks an option as superseded by the one with the ID To.
type Redirect struct {
	To string `json:"to"`
}

// ImageConfig lists the image options.
type ImageConfig struct {
	Values []ImageOption `json:"values"`
}

// ImageOption is one choice of image.
type ImageOption struct {
	Option `json:",inline"`

	Spec ImageSpec `json:"spec"`
}

// ImageSpec is an image and the ports that it serves.
type ImageSpec struct {
	Image           string            `json:"image"`
	ImagePullPolicy corev1.PullPolicy `json:"imagePullPolicy,omitempty"`
	Ports           []Port            `json:"ports"`
}

// Port is a TCP port of the main container.
type Port struct {
	ID   string `json:"id"`
	Port int32  `json:"port"`
}

// PodConfig lists the pod options.
type PodConfig struct {
	Values []PodOption `json:"values"`
}

// PodOption is one choice of size and placement.
type PodOption struct {
	Option `json:",inline"`

	Spec PodSpec `json:"spec"`
}

// PodSpec is a pod's size and placement.
type PodSpec struct {
	Resources    corev1.ResourceRequirements `json:"resources,omitzero"`
	Affinity     *corev1.Affinity            `json:"affinity,omitempty"`
	NodeSelector map[string]string           `json:"nodeSelector,omitempty"`
	Tolerations  []corev1.Toleration         `json:"tolerations,omitempty"`
}

// KindStatus counts the Workspaces of a kind.
type KindStatus struct {
	Workspaces         int32        `json:"workspaces"`
	PodTemplateOptions OptionCounts `json:"podTemplateOptions"`
}

// OptionCounts has an entry for each option, in the order of the spec.
type OptionCounts struct {
	ImageConfig []OptionCount `json:"imageConfig"`
	PodConfig   []OptionCount `json:"podConfig"`
}

// OptionCount is the number of Workspaces that chose an option.
type OptionCount struct {
	ID         string `json:"id"`
	Workspaces int32  `json:"workspaces"`
}
