package podinfo

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// A Read is a pod's use of a ConfigMap or a Secret. With no Key, it is of all the data.
type Read struct{ Kind, Name, Key, Through string }

// ReadAtStart lists the data whose later changes Kubernetes does not bring to a running pod.
func ReadAtStart(pod *corev1.Pod) (reads []Read) {
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		reads = append(reads, variablesOf(c)...)
	}
	for _, volume := range pod.Spec.Volumes {
		for _, s := range sourcesOf(volume) {
			reads = append(reads, s.copiedOnce(pod, volume.Name)...)
		}
	}
	return reads
}

func variablesOf(c corev1.Container) (reads []Read) {
	for _, all := range c.EnvFrom {
		if all.ConfigMapRef != nil {
			reads = append(reads, Read{"ConfigMap", all.ConfigMapRef.Name, "", "envFrom"})
		} else if all.SecretRef != nil {
			reads = append(reads, Read{"Secret", all.SecretRef.Name, "", "envFrom"})
		}
	}
	for _, variable := range c.Env {
		switch from := variable.ValueFrom; {
		case from == nil:
		case from.ConfigMapKeyRef != nil:
			reads = append(reads, Read{"ConfigMap", from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Key, "$" + variable.Name})
		case from.SecretKeyRef != nil:
			reads = append(reads, Read{"Secret", from.SecretKeyRef.Name, from.SecretKeyRef.Key, "$" + variable.Name})
		}
	}
	return reads
}

// A source fills a volume. With a path, it is one file there.
type source struct {
	Read
	path string
}

func sourcesOf(volume corev1.Volume) (sources []source) {
	add := func(kind, name string, items []corev1.KeyToPath) {
		if len(items) == 0 {
			sources = append(sources, source{Read: Read{Kind: kind, Name: name}})
		}
		for _, item := range items {
			sources = append(sources, source{Read{Kind: kind, Name: name, Key: item.Key}, item.Path})
		}
	}
	switch {
	case volume.ConfigMap != nil:
		add("ConfigMap", volume.ConfigMap.Name, volume.ConfigMap.Items)
	case volume.Secret != nil:
		add("Secret", volume.Secret.SecretName, volume.Secret.Items)
	case volume.Projected != nil:
		for _, part := range volume.Projected.Sources {
			if part.ConfigMap != nil {
				add("ConfigMap", part.ConfigMap.Name, part.ConfigMap.Items)
			} else if part.Secret != nil {
				add("Secret", part.Secret.Name, part.Secret.Items)
			}
		}
	}
	return sources
}

// copiedOnce lists what of a source the pod mounts only by subPath, or only in an init container that ends.
func (s source) copiedOnce(pod *corev1.Pod, volume string) (reads []Read) {
	for i, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		ends := i < len(pod.Spec.InitContainers) && c.RestartPolicy == nil
		for _, mount := range c.VolumeMounts {
			switch {
			case mount.Name != volume || mount.SubPath != "" && s.path != "" && mount.SubPath != s.path:
			case mount.SubPath != "":
				reads = append(reads, Read{s.Kind, s.Name, cmp.Or(s.Key, mount.SubPath), "a subPath"})
			case ends:
				reads = append(reads, Read{s.Kind, s.Name, s.Key, "the init container " + c.Name})
			default:
				return nil // Kubernetes keeps this one up to date
			}
		}
	}
	return reads
}
