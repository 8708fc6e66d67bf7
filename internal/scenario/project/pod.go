package project

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// A pod is the container that a controller stands for. Its methods do the kubelet's work.
type pod struct {
	manifests  *manifests
	workload   *workload
	container  corev1.Container
	controller string
}

func (p pod) manager() Manager {
	manager := Manager{Namespace: namespaceOf(p.workload), Labels: p.workload.Spec.Template.Labels, Ports: p.container.Ports, workload: p.workload}
	identity := "with full rights, as no binding names its service account"
	if len(p.manifests.bindingsOf(p.workload)) > 0 {
		manager.User, identity = p.workload.user(), "as service account "+p.workload.account()
	}
	p.manifests.noticef("Controller %s runs in place of %s, container %s, %s.", p.controller, p.workload, p.container.Name, identity)
	manager.Env = p.env()
	manager.Args = p.args(manager.Env)
	manager.Mounts = p.mounts(manager.Env)
	return manager
}

func (p pod) args(env map[string]string) (args []string) {
	line := slices.Concat(p.container.Command, p.container.Args)
	// Without a command the image names the program, unless its arguments plainly do.
	if len(p.container.Command) > 0 || len(line) > 0 && path.IsAbs(line[0]) {
		for len(line) > 1 && slices.Contains([]string{"tini", "dumb-init", "--"}, path.Base(line[0])) {
			line = line[1:]
		}
		if slices.Contains([]string{"sh", "bash", "ash", "dash"}, path.Base(line[0])) {
			p.manifests.noticef("%s starts through a shell, so its arguments are not taken. Give controller %s `args`.", p.workload, p.controller)
			return nil
		}
		line = line[1:]
	}
	for _, arg := range line {
		args = append(args, expand(arg, env))
	}
	return args
}

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// expand replaces $(NAME) where NAME is set, and $$ by $.
func expand(text string, env map[string]string) string {
	return reference.ReplaceAllStringFunc(text, func(written string) string {
		if written == "$$" {
			return "$"
		}
		if value, ok := env[written[2:len(written)-1]]; ok {
			return value
		}
		return written
	})
}

func (p pod) env() map[string]string {
	env := map[string]string{}
	for _, from := range p.container.EnvFrom {
		var data map[string][]byte
		if ref := from.ConfigMapRef; ref != nil {
			data = p.need(p.configMap(ref.Name), "ConfigMap "+ref.Name, ref.Optional)
		} else if ref := from.SecretRef; ref != nil {
			data = p.need(p.secret(ref.Name), "Secret "+ref.Name, ref.Optional)
		}
		for key, value := range data {
			env[from.Prefix+key] = string(value)
		}
	}
	for _, variable := range p.container.Env {
		if variable.ValueFrom == nil {
			env[variable.Name] = expand(variable.Value, env)
		} else if value, ok := p.valueFrom(variable.Name, variable.ValueFrom); ok {
			env[variable.Name] = value
		}
	}
	return env
}

func (p pod) valueFrom(name string, from *corev1.EnvVarSource) (string, bool) {
	key := func(data map[string][]byte, key, source string, optional *bool) (string, bool) {
		value, ok := data[key]
		if !ok && !ptr.Deref(optional, false) {
			p.manifests.noticef("The manifests lack key %s of %s. If controller %s needs %s, set it in `env`.", key, source, p.controller, name)
		}
		return string(value), ok
	}
	if ref := from.ConfigMapKeyRef; ref != nil {
		return key(p.configMap(ref.Name), ref.Key, "ConfigMap "+ref.Name, ref.Optional)
	}
	if ref := from.SecretKeyRef; ref != nil {
		return key(p.secret(ref.Name), ref.Key, "Secret "+ref.Name, ref.Optional)
	}
	value, ok := p.downward(from.FieldRef, from.ResourceFieldRef)
	if !ok {
		p.manifests.noticef("%s has no value outside a pod. If controller %s needs it, set it in `env`.", name, p.controller)
	}
	return value, ok
}

// need notes a source that is missing, for which a real pod would wait.
func (p pod) need(data map[string][]byte, source string, optional *bool) map[string][]byte {
	if data == nil && !ptr.Deref(optional, false) {
		p.manifests.noticef("The manifests lack %s, so controller %s starts without it.", source, p.controller)
	}
	return data
}

// configMap returns nil if the manifests lack it.
func (p pod) configMap(name string) map[string][]byte {
	if found, ok := find(p.manifests.configMaps, namespaceOf(p.workload), name); ok {
		return merged(found.BinaryData, found.Data)
	}
	return nil
}

// secret returns nil if the manifests lack it.
func (p pod) secret(name string) map[string][]byte {
	if found, ok := find(p.manifests.secrets, namespaceOf(p.workload), name); ok {
		return merged(found.Data, found.StringData)
	}
	return nil
}

func merged(binary map[string][]byte, plain map[string]string) map[string][]byte {
	data := map[string][]byte{}
	maps.Copy(data, binary)
	for key, value := range plain {
		data[key] = []byte(value)
	}
	return data
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
