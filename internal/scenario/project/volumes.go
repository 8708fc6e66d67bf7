package project

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// accountPath is where a pod finds its credentials, which the harness gives it anyway.
const accountPath = "/var/run/secrets/kubernetes.io/serviceaccount"

// certKeys maps the keys that Secrets are known to use to what they hold.
var certKeys = map[string]string{
	"tls.crt": "tls.crt", "cert": "tls.crt", "cert.pem": "tls.crt",
	"tls.key": "tls.key", "key": "tls.key", "key.pem": "tls.key",
	"ca.crt": "ca.crt", "ca": "ca.crt", "ca.pem": "ca.crt",
}

func (p pod) mounts(env map[string]string) (mounts []Mount) {
	volumes := p.workload.Spec.Template.Spec.Volumes
	for _, at := range p.container.VolumeMounts {
		mount := Mount{Path: path.Join("/", at.MountPath)}
		if mount.Path == accountPath {
			continue
		}
		i := slices.IndexFunc(volumes, func(v corev1.Volume) bool { return v.Name == at.Name })
		if i < 0 || !p.fill(&mount, volumes[i].VolumeSource) {
			p.manifests.noticef("Controller %s starts without volume %s at %s: the manifests do not hold its contents.", p.controller, at.Name, mount.Path)
			continue
		}
		if sub := cmp.Or(at.SubPath, expand(at.SubPathExpr, env)); sub != "" {
			mount = mount.below(path.Clean(sub))
		}
		mounts = append(mounts, mount)
	}
	slices.SortStableFunc(mounts, func(a, b Mount) int { return strings.Compare(a.Path, b.Path) })
	return mounts
}

// fill reports whether the volume is of a type that can be stood in for.
func (p pod) fill(mount *Mount, volume corev1.VolumeSource) bool {
	switch {
	case volume.ConfigMap != nil:
		p.addConfigMap(mount, volume.ConfigMap.Name, volume.ConfigMap.Items, volume.ConfigMap.Optional)
	case volume.Secret != nil:
		p.addSecret(mount, volume.Secret.SecretName, volume.Secret.Items, volume.Secret.Optional)
	case volume.DownwardAPI != nil:
		p.addDownward(mount, volume.DownwardAPI.Items)
	case volume.Projected != nil:
		for _, source := range volume.Projected.Sources {
			switch {
			case source.ConfigMap != nil:
				p.addConfigMap(mount, source.ConfigMap.Name, source.ConfigMap.Items, source.ConfigMap.Optional)
			case source.Secret != nil:
				p.addSecret(mount, source.Secret.Name, source.Secret.Items, source.Secret.Optional)
			case source.DownwardAPI != nil:
				p.addDownward(mount, source.DownwardAPI.Items)
			default:
				p.manifests.noticef("Controller %s starts without the tokens and certificates that a kubelet projects into %s.", p.controller, mount.Path)
			}
		}
	default:
		return volume.EmptyDir != nil || volume.PersistentVolumeClaim != nil || volume.Ephemeral != nil || volume == corev1.VolumeSource{}
	}
	return true
}

func (p pod) addConfigMap(mount *Mount, name string, items []corev1.KeyToPath, optional *bool) {
	p.addData(mount, "ConfigMap "+name, p.configMap(name), items, optional)
}

func (p pod) addData(mount *Mount, source string, data map[string][]byte, items []corev1.KeyToPath, optional *bool) {
	if p.need(data, source, optional) == nil {
		return
	}
	for _, item := range itemsOr(items, slices.Collect(maps.Keys(data))) {
		if content, ok := data[item.Key]; ok {
			p.addFile(mount, item.Path, content)
		} else {
			p.need(nil, "key "+item.Key+" of "+source, optional)
		}
	}
}

func (p pod) addSecret(mount *Mount, name string, items []corev1.KeyToPath, optional *bool) {
	mount.Secrets = append(mount.Secrets, Projection{name, items})
	data := p.secret(name)
	// An empty Secret is a placeholder that something in a cluster would fill.
	unissued := !slices.ContainsFunc(slices.Collect(maps.Values(data)), func(value []byte) bool { return len(value) > 0 })
	forTLS := containsAny(name+" "+mount.Path, "cert", "tls", "webhook")
	wanted := forTLS || !ptr.Deref(optional, false)
	if toIssue := unissued && wanted || p.holdsWebhookCert(data); !toIssue {
		p.addData(mount, "Secret "+name, data, items, optional)
		return
	}
	if unissued && !forTLS {
		p.manifests.noticef("The manifests lack the contents of Secret %s, so controller %s finds only a certificate in %s.", name, p.controller, mount.Path)
	}
	keys := slices.Sorted(maps.Keys(data))
	if unissued {
		keys = []string{"ca.crt", "tls.crt", "tls.key"}
	}
	for _, item := range itemsOr(items, keys) {
		if part, ok := certKeys[item.Key]; ok && filepath.IsLocal(item.Path) {
			if mount.Certs == nil {
				mount.Certs = map[string]string{}
			}
			mount.Certs[part] = path.Clean(item.Path)
		} else {
			p.addData(mount, "Secret "+name, data, []corev1.KeyToPath{item}, optional)
		}
	}
}

// holdsWebhookCert finds a certificate that a chart made up, and that nothing will trust once the webhook is routed.
func (p pod) holdsWebhookCert(data map[string][]byte) bool {
	for key, content := range data {
		if block, _ := pem.Decode(content); block != nil && certKeys[key] == "tls.crt" {
			cert, err := x509.ParseCertificate(block.Bytes)
			return err == nil && slices.ContainsFunc(p.manifests.routes, func(r Route) bool {
				return cert.VerifyHostname(r.Service+"."+r.Namespace+".svc") == nil
			})
		}
	}
	return false
}

func (p pod) addDownward(mount *Mount, items []corev1.DownwardAPIVolumeFile) {
	for _, item := range items {
		if value, ok := p.downward(item.FieldRef, item.ResourceFieldRef); ok {
			p.addFile(mount, item.Path, []byte(value))
		}
	}
}

func (p pod) addFile(mount *Mount, name string, content []byte) {
	if !filepath.IsLocal(name) {
		p.manifests.noticef("Controller %s starts without %q, which is not a path within %s.", p.controller, name, mount.Path)
		return
	}
	if mount.Files == nil {
		mount.Files = map[string][]byte{}
	}
	mount.Files[path.Clean(name)] = content
}

func itemsOr(items []corev1.KeyToPath, keys []string) []corev1.KeyToPath {
	if len(items) == 0 {
		for _, key := range keys {
			items = append(items, corev1.KeyToPath{Key: key, Path: key})
		}
	}
	return items
}

// below keeps the file or folder that a subPath names.
func (m Mount) below(sub string) Mount {
	if sub == "." {
		return m
	}
	within := func(name string) (string, bool) {
		rest, ok := strings.CutPrefix(name+"/", sub+"/")
		return strings.TrimSuffix(rest, "/"), ok
	}
	kept := Mount{Path: m.Path, Files: map[string][]byte{}, Certs: map[string]string{}}
	for name, content := range m.Files {
		if rest, ok := within(name); ok {
			kept.Files[rest] = content
		}
	}
	for part, name := range m.Certs {
		if rest, ok := within(name); ok {
			kept.Certs[part] = rest
		}
	}
	if len(kept.Certs) == 0 {
		kept.Certs = nil
	}
	return kept
}
