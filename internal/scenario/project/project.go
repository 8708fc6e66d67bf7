// Package project reads what a project's own manifests say of its controllers: how
// each is started, as whom, and which webhooks it serves.
package project

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// A Controller is one that a config lists. Deployment and Container may be left to be guessed.
type Controller struct {
	Name, Deployment, Container string
	// WebhookPort, if set, outranks the port that the manifests lead to.
	WebhookPort int
}

// NoDeployment as a Controller's Deployment says that none in the manifests is its own.
const NoDeployment = "none"

// A Project is a set of manifests, sorted by what the harness does with them.
type Project struct {
	// Objects are to be installed. Webhooks in them still name their Services.
	Objects []*unstructured.Unstructured
	// Managers has, by controller, what its Deployment says.
	Managers map[string]Manager
	// Routes has an entry for each Service and port that a webhook in Objects names.
	Routes []Route
	// Notices say what was taken and what was left out, a line each.
	Notices []string
}

// A Manager is what a container of a Deployment would be given in a cluster.
type Manager struct {
	Namespace string
	// User is the service account's user name, or "" if the manifests bind no role to it.
	User string
	// Args follow the program's name.
	Args []string
	Env  map[string]string
	// Mounts has the container's volumes, parents first.
	Mounts []Mount
	// Labels and Ports are what a Service goes by.
	Labels map[string]string
	Ports  []corev1.ContainerPort

	workload *workload
}

// PodName stands in Args, Env and Files for the name of the process's pod, which differs between replicas.
const PodName = "unsettle-pod-name"

// A Mount is a volume in a container.
type Mount struct {
	Path string
	// Files has the contents by relative path. The key "" makes Path itself a file, as subPath does.
	Files map[string][]byte
	// Certs is set for a Secret that the manifests lack, as one that cert-manager would issue, or
	// that holds a webhook's certificate. It has the file name, as in Files, for those of tls.crt,
	// tls.key and ca.crt that the container sees.
	Certs map[string]string
	// Secrets are those whose changes show in it.
	Secrets []Projection
}

// A Projection puts a Secret's keys in a volume.
type Projection struct {
	Secret string
	Items  []corev1.KeyToPath
}

// ItemsOf says where a Secret with these keys goes.
func (p Projection) ItemsOf(keys []string) []corev1.KeyToPath { return itemsOr(p.Items, keys) }

// A Route leads a webhook's Service to a controller.
type Route struct {
	Namespace, Service string
	ServicePort        int
	Controller         string
	// Port is where the controller listens.
	Port int
}

// Read sorts the objects. It does not change them.
func Read(objects []*unstructured.Unstructured, controllers []Controller) (Project, error) {
	m := &manifests{objects: objects}
	m.leaveOutUnusable()
	m.fillNamespaces()
	if err := m.index(); err != nil {
		return Project{Objects: objects}, err
	}
	pods, err := m.findManagers(controllers)
	if err != nil {
		return Project{Objects: objects}, err
	}
	if err := m.route(controllers, pods); err != nil {
		return Project{Objects: objects}, err
	}
	managers := map[string]Manager{}
	for _, c := range controllers {
		if p, ok := pods[c.Name]; ok {
			managers[c.Name] = p.manager()
			m.replaceByAccount(p.workload)
		}
	}
	m.addNamespaces()
	return Project{Objects: m.objects, Managers: managers, Routes: m.routes, Notices: m.notices}, nil
}
