package project

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/suggest"
)

const defaultAccount = "default"

// A workload is a Deployment or a StatefulSet.
type workload struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Template corev1.PodTemplateSpec `json:"template"`
	} `json:"spec"`
}

func (w *workload) String() string { return w.Kind + " " + w.Name }

func (w *workload) account() string {
	return cmp.Or(w.Spec.Template.Spec.ServiceAccountName, w.Spec.Template.Spec.DeprecatedServiceAccount, defaultAccount)
}

func (w *workload) user() string {
	return "system:serviceaccount:" + namespaceOf(w) + ":" + w.account()
}

func (w *workload) hasManagerLabel() bool {
	return strings.HasSuffix(cmp.Or(w.Labels["control-plane"], w.Spec.Template.Labels["control-plane"]), "controller-manager")
}

func (w *workload) hasManagerContainer() bool {
	return slices.ContainsFunc(w.Spec.Template.Spec.Containers, func(c corev1.Container) bool { return c.Name == "manager" })
}

func (w *workload) hasManagerName() bool {
	return slices.ContainsFunc([]string{"-operator", "-controller", "-controller-manager"}, func(end string) bool {
		return strings.HasSuffix("-"+w.Name, end)
	})
}

// mayBeManager tells a manager from a fixture, such as a database that the scenarios need.
// Being the only Deployment, or sharing a controller's name, is not enough.
func (m *manifests) mayBeManager(w *workload) bool {
	return w.hasManagerLabel() || w.hasManagerContainer() || w.hasManagerName() || m.servesWebhook(w) ||
		w.account() != defaultAccount && slices.ContainsFunc(m.bindingsOf(w), m.mayGrantWrites)
}

func (m *manifests) bindingsOf(w *workload) []*rbacv1.RoleBinding {
	return lists.Keep(m.bindings, func(binding *rbacv1.RoleBinding) bool {
		return slices.ContainsFunc(binding.Subjects, func(s rbacv1.Subject) bool {
			return s.Kind == rbacv1.UserKind && s.Name == w.user() ||
				s.Kind == rbacv1.ServiceAccountKind && s.Name == w.account() && cmp.Or(s.Namespace, namespaceOf(binding)) == namespaceOf(w)
		})
	})
}

func (m *manifests) rulesOf(binding *rbacv1.RoleBinding) []rbacv1.PolicyRule {
	for _, role := range m.roles {
		if role.Kind == binding.RoleRef.Kind && role.Name == binding.RoleRef.Name && len(role.Rules) > 0 {
			return role.Rules
		}
	}
	return nil
}

func (m *manifests) mayGrantWrites(binding *rbacv1.RoleBinding) bool {
	rules := m.rulesOf(binding)
	if len(rules) == 0 { // it is Kubernetes' own, or is aggregated from others
		return binding.RoleRef.Name != "view"
	}
	return slices.ContainsFunc(rules, func(rule rbacv1.PolicyRule) bool {
		return slices.ContainsFunc(rule.Verbs, func(verb string) bool {
			return slices.Contains([]string{"create", "update", "patch", "delete", rbacv1.VerbAll}, verb)
		})
	})
}

// findManagers returns the pods that the controllers stand for, by controller.
func (m *manifests) findManagers(controllers []Controller) (map[string]pod, error) {
	chosen, err := m.chooseWorkloads(controllers)
	if err != nil {
		return nil, err
	}
	pods := map[string]pod{}
	for _, c := range controllers {
		if w := chosen[c.Name]; w != nil {
			container, problem := w.container(c)
			pods[c.Name], err = pod{m, w, container, c.Name}, errors.Join(err, problem)
		} else if c.Container != "" {
			err = errors.Join(err, fmt.Errorf("controller %s names container %s, but no Deployment in the manifests is known to be its own; name one with `deployment`", c.Name, c.Container))
		}
	}
	return pods, err
}

// chooseWorkloads takes the names that are given, then those that fit, and only then guesses.
func (m *manifests) chooseWorkloads(controllers []Controller) (map[string]*workload, error) {
	chosen := map[string]*workload{}
	free := lists.Keep(m.workloads, m.mayBeManager)
	take := func(c Controller, w *workload) {
		chosen[c.Name], free = w, lists.Keep(free, func(other *workload) bool { return other != w })
	}
	for _, c := range controllers {
		if c.Deployment != "" && c.Deployment != NoDeployment {
			w, err := m.namedWorkload(c)
			if err != nil {
				return nil, err
			}
			take(c, w)
		}
	}
	isOpen := func(c Controller) bool { return c.Deployment == "" && chosen[c.Name] == nil }
	if open := lists.Keep(controllers, isOpen); len(open) > 1 {
		// Longer names go first, as web-webhook says more than web.
		slices.SortStableFunc(open, func(a, b Controller) int { return len(b.Name) - len(a.Name) })
		for _, c := range open {
			if fitting := likeliest(c, lists.Keep(free, func(w *workload) bool { return hasWords(w.Name, c.Name) })); len(fitting) == 1 {
				take(c, fitting[0])
			}
		}
	}
	open := lists.Keep(controllers, isOpen)
	for _, c := range open {
		switch best := likeliest(c, free); {
		case len(best) == 1 && len(open) == 1:
			take(c, best[0])
		case len(best) > 0:
			return nil, fmt.Errorf("cannot tell which Deployment controller %s stands for; set its `deployment` to one of %s, or to %s",
				c.Name, strings.Join(lists.Map(free, (*workload).GetName), ", "), NoDeployment)
		case len(m.workloads) > 0 && len(chosen) == 0:
			m.noticef("Nothing marks %s as a manager, so controller %s takes nothing from the manifests. Set its `deployment` to a name, or to %s.",
				strings.Join(lists.Map(m.workloads, (*workload).String), " or "), c.Name, NoDeployment)
		}
	}
	return chosen, nil
}

func likeliest(c Controller, workloads []*workload) []*workload {
	return narrow(workloads,
		func(w *workload) bool { return w.Name == c.Name },
		func(w *workload) bool { return c.Name != "manager" && strings.HasSuffix(w.Name, "-"+c.Name) },
		func(w *workload) bool {
			return slices.ContainsFunc(w.Spec.Template.Spec.Containers, func(in corev1.Container) bool { return in.Name == c.Container })
		},
		(*workload).hasManagerLabel, (*workload).hasManagerContainer,
		func(w *workload) bool { return hasWords(w.Name, c.Name) },
		(*workload).hasManagerName)
}

func (m *manifests) namedWorkload(c Controller) (*workload, error) {
	qualified := func(w *workload) string { return namespaceOf(w) + "/" + w.Name }
	fitting := lists.Keep(m.workloads, func(w *workload) bool { return w.Name == c.Deployment || qualified(w) == c.Deployment })
	switch {
	case len(fitting) == 0:
		return nil, fmt.Errorf("controller %s: the manifests have no Deployment %q%s", c.Name, c.Deployment, suggest.Hint(c.Deployment, lists.Map(m.workloads, (*workload).GetName)))
	case len(fitting) > 1:
		return nil, fmt.Errorf("controller %s: several Deployments are named %s; write one of %s", c.Name, c.Deployment, strings.Join(lists.Map(fitting, qualified), ", "))
	}
	return fitting[0], nil
}

func (w *workload) container(c Controller) (corev1.Container, error) {
	all := w.Spec.Template.Spec.Containers
	choices := lists.Map(all, func(in corev1.Container) string { return in.Name })
	if c.Container != "" {
		if i := slices.Index(choices, c.Container); i >= 0 {
			return all[i], nil
		}
		return corev1.Container{}, fmt.Errorf("controller %s: %s has no container %q%s", c.Name, w, c.Container, suggest.Hint(c.Container, choices))
	}
	best := narrow(
		lists.Keep(all, func(in corev1.Container) bool { return !strings.Contains(in.Name+" "+in.Image, "kube-rbac-proxy") }),
		func(in corev1.Container) bool { return c.Name != "manager" && in.Name == c.Name },
		func(in corev1.Container) bool {
			return in.Name == w.Spec.Template.Annotations["kubectl.kubernetes.io/default-container"]
		},
		func(in corev1.Container) bool { return in.Name == "manager" },
		func(in corev1.Container) bool { return hasWords(in.Name, c.Name) },
		func(in corev1.Container) bool { return hasWords(w.Name, in.Name) })
	if len(best) != 1 {
		return corev1.Container{}, fmt.Errorf("cannot tell which container of %s controller %s stands for; set its `container` to one of %s", w, c.Name, strings.Join(choices, ", "))
	}
	return best[0], nil
}
