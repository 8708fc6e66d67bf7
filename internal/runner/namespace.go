package runner

import (
	"context"
	"errors"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/backend/cluster"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// prepareNamespace also makes the account that pods need, without waiting for the controller manager to.
func prepareNamespace(ctx context.Context, admin kubernetes.Interface, recorded *rest.Config, namespace string, config *scenario.Config) error {
	core := admin.CoreV1()
	if _, err := core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, metav1.CreateOptions{}); err != nil {
		return err
	}
	_, err := core.ServiceAccounts(namespace).Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	return lendRoles(ctx, admin, recorded, namespace, config)
}

// withdrawDefaultClass makes room for a StorageClass that the steps bring in its place. The sweep puts it back.
func withdrawDefaultClass(ctx context.Context, admin kubernetes.Interface, s *scenario.Scenario) error {
	if slices.ContainsFunc(s.Config.Install.Objects, cluster.ReplacesDefaultClass) || !slices.ContainsFunc(s.Steps, func(step scenario.Step) bool {
		return step.Apply != nil && slices.ContainsFunc(step.Apply.Unstructured(), cluster.ReplacesDefaultClass)
	}) {
		return nil
	}
	return admin.StorageV1().StorageClasses().Delete(ctx, scenario.DefaultClass, metav1.DeleteOptions{})
}

// lendRoles gives a controller that is pointed at the run's namespace the rights
// there that it has in its own. One that is not must do with its cluster roles.
func lendRoles(ctx context.Context, admin kubernetes.Interface, recorded *rest.Config, namespace string, config *scenario.Config) error {
	var roles []*unstructured.Unstructured
	for _, object := range config.Install.Objects {
		if kind := object.GetKind(); (kind == "Role" || kind == "RoleBinding") && slices.ContainsFunc(config.Controllers, func(c scenario.Controller) bool {
			manager := config.Install.Managers[c.Name]
			return manager.User != "" && manager.Namespace == object.GetNamespace() && strings.Contains(wordsOf(c), namespace)
		}) {
			roles = append(roles, object.DeepCopy())
		}
	}
	if len(roles) == 0 {
		return nil
	}
	client, err := dynamic.NewForConfig(recorded)
	if err != nil {
		return err
	}
	for _, role := range roles {
		role.SetNamespace(namespace)
		resource := rbacv1.SchemeGroupVersion.WithResource(strings.ToLower(role.GetKind()) + "s")
		if _, err := client.Resource(resource).Namespace(namespace).Apply(ctx, role.GetName(), role, metav1.ApplyOptions{FieldManager: "unsettle", Force: true}); err != nil {
			return err
		}
	}
	return awaitRoles(ctx, admin, namespace, false)
}

// awaitRoles returns once the authorizer knows a role and a binding that were made after all others: in a namespace, and perhaps outside any too.
func awaitRoles(ctx context.Context, admin kubernetes.Interface, namespace string, clusterWide bool) error {
	last := "unsettle-last-" + utilrand.String(5)
	rbac, name, create := admin.RbacV1(), metav1.ObjectMeta{Name: last}, metav1.CreateOptions{}
	user := []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: last}}
	allow := func(verb string) []rbacv1.PolicyRule {
		return []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{last}, Verbs: []string{verb}}}
	}
	var errs [4]error
	verbs := []string{"get"}
	_, errs[0] = rbac.Roles(namespace).Create(ctx, &rbacv1.Role{ObjectMeta: name, Rules: allow("get")}, create)
	_, errs[1] = rbac.RoleBindings(namespace).Create(ctx, &rbacv1.RoleBinding{ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: last}, Subjects: user}, create)
	if clusterWide {
		_, errs[2] = rbac.ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: name, Rules: allow("list")}, create)
		_, errs[3] = rbac.ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: last}, Subjects: user}, create)
		verbs = append(verbs, "list")
	}
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	return cluster.Poll(ctx, func(ctx context.Context) (bool, error) {
		for _, verb := range verbs {
			answer, err := admin.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User: last, ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: verb, Resource: last},
			}}, create)
			if err != nil || !answer.Status.Allowed {
				return false, err
			}
		}
		return true, nil
	})
}
