package kubelet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// A reference is a pod's use of a ConfigMap or a Secret, and of some of its keys.
type reference struct {
	kind, name string
	optional   *bool
	keys       []string
}

const configMap, secret = "ConfigMap", "Secret"

// lacks says what is missing: the whole object, in the API server's words, or else a key.
func (k *Kubelet) lacks(namespace string, r reference) (message, key string, err error) {
	if ptr.Deref(r.optional, false) {
		return "", "", nil
	}
	var exists bool
	firstMissing := func(text map[string]string, data map[string][]byte) string {
		for _, key := range r.keys {
			_, isText := text[key]
			if _, isData := data[key]; !isText && !isData {
				return key
			}
		}
		return ""
	}
	if r.kind == secret {
		var s *corev1.Secret
		s, err = k.secrets.get(namespace, r.name, func(s *corev1.Secret) bool { return firstMissing(nil, s.Data) == "" })
		if exists = s != nil; exists {
			key = firstMissing(nil, s.Data)
		}
	} else {
		var c *corev1.ConfigMap
		c, err = k.configMaps.get(namespace, r.name, func(c *corev1.ConfigMap) bool { return firstMissing(c.Data, c.BinaryData) == "" })
		if exists = c != nil; exists {
			key = firstMissing(c.Data, c.BinaryData)
		}
	}
	if !exists {
		message = fmt.Sprintf("%s %q not found", strings.ToLower(r.kind), r.name)
	}
	return message, key, err
}

// unconfigured says, by container, why it cannot be created. What its environment lacks comes first.
func (k *Kubelet) unconfigured(pod *corev1.Pod) (map[string]string, error) {
	why := map[string]string{}
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if breaksNonRoot(pod, &c) {
			why[c.Name] = fmt.Sprintf("container's runAsUser breaks non-root policy (pod: %q, container: %s)", logName(pod), c.Name)
		}
		for _, r := range environmentOf(&c) {
			message, key, err := k.lacks(pod.Namespace, r)
			if err != nil {
				return nil, err
			}
			if key != "" {
				message = fmt.Sprintf("couldn't find key %s in %s %s/%s", key, r.kind, pod.Namespace, r.name)
			}
			if message != "" {
				why[c.Name] = message
				break
			}
		}
	}
	return why, nil
}

// breaksNonRoot reports whether c is to run as root and forbidden to. The image's own user is not known.
func breaksNonRoot(pod *corev1.Pod, c *corev1.Container) bool {
	own := ptr.Deref(c.SecurityContext, corev1.SecurityContext{})
	shared := ptr.Deref(pod.Spec.SecurityContext, corev1.PodSecurityContext{})
	nonRoot := cmp.Or(own.RunAsNonRoot, shared.RunAsNonRoot)
	user := cmp.Or(own.RunAsUser, shared.RunAsUser)
	return ptr.Deref(nonRoot, false) && user != nil && *user == 0
}

func environmentOf(c *corev1.Container) (all []reference) {
	for _, from := range c.EnvFrom {
		if r := from.ConfigMapRef; r != nil {
			all = append(all, reference{configMap, r.Name, r.Optional, nil})
		} else if r := from.SecretRef; r != nil {
			all = append(all, reference{secret, r.Name, r.Optional, nil})
		}
	}
	for _, variable := range c.Env {
		from := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{})
		if r := from.ConfigMapKeyRef; r != nil {
			all = append(all, reference{configMap, r.Name, r.Optional, []string{r.Key}})
		} else if r := from.SecretKeyRef; r != nil {
			all = append(all, reference{secret, r.Name, r.Optional, []string{r.Key}})
		}
	}
	return all
}

// unmounted says why one of a pod's volumes cannot be mounted, or "".
func (k *Kubelet) unmounted(pod *corev1.Pod) (string, error) {
	for i := range pod.Spec.Volumes {
		volume := &pod.Spec.Volumes[i]
		if name := k.claimOf(pod, volume); name != "" {
			b, err := k.binder.bindClaim(pod.Namespace, name, "")
			if err != nil {
				return "", err
			}
			why := "PVC is not bound"
			if b.claim == nil {
				why = fmt.Sprintf("failed to fetch PVC from API server: persistentvolumeclaims %q not found", name)
			} else if b.bound() || k.opts.Cluster == nil {
				continue
			}
			return fmt.Sprintf("Unable to attach or mount volumes: failed to process volumes=[%s]: error processing PVC %s/%s: %s", volume.Name, pod.Namespace, name, why), nil
		}
		// Admission gives every pod the root CA, which a real cluster has long before.
		if k.opts.Cluster == nil || strings.HasPrefix(volume.Name, "kube-api-access-") {
			continue
		}
		for _, r := range contentsOf(volume) {
			message, key, err := k.lacks(pod.Namespace, r)
			switch {
			case err != nil:
				return "", err
			case key != "" && r.kind == secret:
				message = "references non-existent secret key: " + key
			case key != "":
				message = "configmap references non-existent config key: " + key
			}
			if message != "" {
				return fmt.Sprintf("MountVolume.SetUp failed for volume %q : %s", volume.Name, message), nil
			}
		}
	}
	return "", nil
}

func contentsOf(volume *corev1.Volume) (all []reference) {
	add := func(kind, name string, optional *bool, items []corev1.KeyToPath) {
		r := reference{kind, name, optional, nil}
		for _, item := range items {
			r.keys = append(r.keys, item.Key)
		}
		all = append(all, r)
	}
	if s := volume.ConfigMap; s != nil {
		add(configMap, s.Name, s.Optional, s.Items)
	}
	if s := volume.Secret; s != nil {
		add(secret, s.SecretName, s.Optional, s.Items)
	}
	for _, source := range ptr.Deref(volume.Projected, corev1.ProjectedVolumeSource{}).Sources {
		if s := source.ConfigMap; s != nil {
			add(configMap, s.Name, s.Optional, s.Items)
		}
		if s := source.Secret; s != nil {
			add(secret, s.Name, s.Optional, s.Items)
		}
	}
	return all
}
