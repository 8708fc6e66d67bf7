package workspace

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/unsettle-k8s/unsettle/controllers/internal/workload"
	"github.com/unsettle-k8s/unsettle/controllers/workspace/api"
)

const (
	nameLabel     = "notebooks.kubeflow.org/workspace-name"
	mainContainer = "main"
	// maxChildName leaves room for the suffix of a StatefulSet's revision label.
	maxChildName = 52
)

// childName is a function of the Workspace's name alone, so that a second
// attempt to create a child can never make a duplicate.
func childName(workspace string) string {
	name := "ws-" + workspace
	if len(name) <= maxChildName && !strings.Contains(name, ".") {
		return name
	}
	suffix := "-" + workload.Hash([]byte(workspace))
	name = strings.ReplaceAll(name, ".", "-")
	return name[:min(len(name), maxChildName-len(suffix))] + suffix
}

func desiredChildren(workspace *api.Workspace, kind *api.WorkspaceKind, chosen chosenOptions) workload.Spec {
	own, shared := workspace.Spec.PodTemplate, kind.Spec.PodTemplate
	volumes, mounts := volumesAndMounts(own.Volumes, shared)
	main := corev1.Container{
		Name:            mainContainer,
		Image:           chosen.image.Image,
		ImagePullPolicy: chosen.image.ImagePullPolicy,
		Env:             shared.ExtraEnv,
		Resources:       chosen.pod.Resources,
		VolumeMounts:    mounts,
		StartupProbe:    shared.Probes.StartupProbe,
		LivenessProbe:   shared.Probes.LivenessProbe,
		ReadinessProbe:  shared.Probes.ReadinessProbe,
		SecurityContext: shared.ContainerSecurityContext,
	}
	var servicePorts []corev1.ServicePort
	for _, port := range chosen.image.Ports {
		name := fmt.Sprintf("http-%d", port.Port)
		main.Ports = append(main.Ports, corev1.ContainerPort{Name: name, ContainerPort: port.Port})
		servicePorts = append(servicePorts, corev1.ServicePort{
			Name:       name,
			Protocol:   corev1.ProtocolTCP,
			Port:       port.Port,
			TargetPort: intstr.FromInt32(port.Port),
		})
	}
	return workload.Spec{
		Labels: map[string]string{nameLabel: workspace.Name},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{
				Labels:      labels.Merge(shared.PodMetadata.Labels, own.PodMetadata.Labels),
				Annotations: labels.Merge(shared.PodMetadata.Annotations, own.PodMetadata.Annotations),
			},
			Spec: corev1.PodSpec{
				Containers:         []corev1.Container{main},
				Volumes:            volumes,
				ServiceAccountName: shared.ServiceAccount.Name,
				SecurityContext:    shared.SecurityContext,
				Affinity:           chosen.pod.Affinity,
				NodeSelector:       chosen.pod.NodeSelector,
				Tolerations:        chosen.pod.Tolerations,
			},
		},
		Ports:   servicePorts,
		Stopped: workspace.Spec.Paused,
	}
}

func volumesAndMounts(own api.Volumes, shared api.KindPodTemplate) ([]corev1.Volume, []corev1.VolumeMount) {
	volumes, mounts := slices.Clone(shared.ExtraVolumes), slices.Clone(shared.ExtraVolumeMounts)
	add := func(name string, data api.DataVolume) {
		claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: data.PVCName}
		volumes = append(volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}})
		mounts = append(mounts, corev1.VolumeMount{Name: name, MountPath: data.MountPath, ReadOnly: data.ReadOnly})
	}
	if own.Home != "" {
		add("home-volume", api.DataVolume{PVCName: own.Home, MountPath: shared.VolumeMounts.Home})
	}
	for i, data := range own.Data {
		add(fmt.Sprintf("data-volume-%d", i), data)
	}
	return volumes, mounts
}
