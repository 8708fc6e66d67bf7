package proxy

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

func TestSchemeOfTheTokenHasAnyCase(t *testing.T) {
	r := newRig(t, wires[0])
	for scheme, want := range map[string]int{"Bearer": 200, "bearer": 200, "Basic": 401} {
		request := must(http.NewRequestWithContext(r.ctx, http.MethodGet, r.config.Host+"/version", nil))
		request.Header.Set("Authorization", scheme+" "+r.config.BearerToken)
		response, err := must(rest.HTTPClientFor(r.config)).Do(request)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("%s got %s, want %d", scheme, response.Status, want)
		}
	}
}

func TestRecordsWhyAWatchIsRefused(t *testing.T) {
	r := newRig(t, wires[0])
	config, _ := r.proxy.Admit(Client{Controller: "operator", User: "nobody"})
	_, err := must(kubernetes.NewForConfig(config)).CoreV1().ConfigMaps(r.namespace).Watch(r.ctx, metav1.ListOptions{})
	const want = `User "nobody" cannot watch resource "configmaps"`
	if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), want) || !strings.Contains(r.last().Answer.Message, want) {
		t.Errorf("got %v, recorded %+v", err, r.last().Answer)
	}
}

func TestImpersonationNeedsTheRight(t *testing.T) {
	r := newRig(t, wires[0])
	rbac := must(kubernetes.NewForConfig(apiServer)).RbacV1()
	name, account := metav1.ObjectMeta{Name: "impersonator"}, "system:serviceaccount:"+r.namespace+":"
	must(rbac.Roles(r.namespace).Create(r.ctx, &rbacv1.Role{ObjectMeta: name, Rules: []rbacv1.PolicyRule{
		{Verbs: []string{"impersonate"}, APIGroups: []string{""}, Resources: []string{"serviceaccounts"}, ResourceNames: []string{"tenant"}},
		{Verbs: []string{"list"}, APIGroups: []string{""}, Resources: []string{"configmaps"}},
	}}, metav1.CreateOptions{}))
	must(rbac.RoleBindings(r.namespace).Create(r.ctx, &rbacv1.RoleBinding{
		ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: name.Name},
		Subjects: []rbacv1.Subject{{Kind: "User", Name: "operator"}, {Kind: "User", Name: account + "tenant"}, {Kind: "User", Name: account + "other"}},
	}, metav1.CreateOptions{}))
	listAs := func(as rest.ImpersonationConfig) error {
		config, _ := r.proxy.Admit(Client{Controller: "operator", User: "operator"})
		config.Impersonate = as
		_, err := must(kubernetes.NewForConfig(config)).CoreV1().ConfigMaps(r.namespace).List(r.ctx, metav1.ListOptions{})
		return err
	}
	// The authorizer's cache gives no event when it has the binding.
	if err := wait.PollUntilContextCancel(r.ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
		return listAs(rest.ImpersonationConfig{}) == nil, nil
	}); err != nil {
		t.Fatal(err)
	}

	tenant := account + "tenant"
	if err := listAs(rest.ImpersonationConfig{UserName: tenant}); err != nil {
		t.Errorf("with the right: %v", err)
	}
	for want, as := range map[string]rest.ImpersonationConfig{
		`serviceaccounts "other"`: {UserName: account + "other"},
		`users "someone"`:         {UserName: "someone"},
		`groups "team"`:           {UserName: tenant, Groups: []string{"team"}},
		`uids "1"`:                {UserName: tenant, UID: "1"},
		`userextras "view"`:       {UserName: tenant, Extra: map[string][]string{"example.com/scope": {"view"}}},
	} {
		if err := listAs(as); !apierrors.IsForbidden(err) || !strings.HasPrefix(r.last().Answer.Message, want) {
			t.Errorf("%s: got %v, recorded %+v", want, err, r.last().Answer)
		}
	}
}
