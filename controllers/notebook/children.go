package notebook

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/unsettle-k8s/unsettle/controllers/internal/workload"
	"github.com/unsettle-k8s/unsettle/controllers/notebook/api"
)

const (
	nameLabel = "notebook-name"
	// stopAnnotation stops the Notebook by its presence, whatever its value.
	stopAnnotation = "kubeflow-resource-stopped"
	jupyterPort    = 8888
)

func desiredChildren(notebook *api.Notebook) workload.Spec {
	pod := notebook.Spec.Template.Spec.DeepCopy()
	server := &pod.Containers[0] // The schema requires one.
	prefix := prefixEnv(notebook)
	if !slices.ContainsFunc(server.Env, func(env corev1.EnvVar) bool { return env.Name == prefix.Name }) {
		server.Env = append(server.Env, prefix)
	}
	if len(server.Ports) == 0 {
		server.Ports = []corev1.ContainerPort{{Name: "notebook-port", ContainerPort: jupyterPort}}
	}
	return workload.Spec{
		Labels:   map[string]string{"statefulset": notebook.Name, nameLabel: notebook.Name},
		Template: corev1.PodTemplateSpec{Spec: *pod},
		Ports: []corev1.ServicePort{{
			Name:       "http",
			Protocol:   corev1.ProtocolTCP,
			Port:       80,
			TargetPort: intstr.FromInt32(server.Ports[0].ContainerPort),
		}},
		Stopped: stopped(notebook),
	}
}

func stopped(notebook *api.Notebook) bool {
	return metav1.HasAnnotation(notebook.ObjectMeta, stopAnnotation)
}

// urlPrefix is the path under which the notebook server answers.
func urlPrefix(notebook *api.Notebook) string {
	return "/notebook/" + notebook.Namespace + "/" + notebook.Name
}

func prefixEnv(notebook *api.Notebook) corev1.EnvVar {
	return corev1.EnvVar{Name: "NB_PREFIX", Value: urlPrefix(notebook)}
}
