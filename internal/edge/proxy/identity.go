package proxy

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
)

// identify makes a request the controller's own, by impersonation. That does not nest,
// so a controller's right to impersonate another has to be checked here.
func (t *transport) identify(req *http.Request) (_ *http.Request, refusal *fault.Reply, err error) {
	if t.user == "" {
		return req, nil, nil
	}
	rights := rightsToImpersonate(req.Header)
	if len(rights) == 0 {
		req = req.Clone(req.Context())
		req.Header.Set(authenticationv1.ImpersonateUserHeader, t.user)
	}
	for _, right := range rights {
		allowed, err := t.may(req.Context(), &right)
		if err != nil {
			return nil, nil, err
		}
		if !allowed {
			message := fmt.Sprintf("%s %q is forbidden: User %q cannot impersonate it", right.Resource, right.Name, t.user)
			return req, failure(http.StatusForbidden, message), nil
		}
	}
	return req, nil, nil
}

// may asks the API server whether the controller has a right.
func (t *transport) may(ctx context.Context, right *authorizationv1.ResourceAttributes) (bool, error) {
	client, err := authorizationclient.NewForConfig(&rest.Config{
		Host: t.upstream.url.String(), Transport: t.upstream.transport, Impersonate: rest.ImpersonationConfig{UserName: t.user},
	})
	if err != nil {
		return false, err
	}
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: right}}
	if review, err = client.SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{}); err != nil {
		return false, err
	}
	return review.Status.Allowed, nil
}

// rightsToImpersonate lists what the API server would require of the sender of these headers.
func rightsToImpersonate(header http.Header) (rights []authorizationv1.ResourceAttributes) {
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(header))) { // the user first
		for _, value := range header[key] {
			right := authorizationv1.ResourceAttributes{Verb: "impersonate", Name: value}
			switch extra, isExtra := strings.CutPrefix(key, authenticationv1.ImpersonateUserExtraHeaderPrefix); {
			case value == "":
				continue
			case key == authenticationv1.ImpersonateUserHeader:
				right.Resource = "users"
				if namespace, name, err := serviceaccount.SplitUsername(value); err == nil {
					right.Resource, right.Namespace, right.Name = "serviceaccounts", namespace, name
				}
			case key == authenticationv1.ImpersonateGroupHeader:
				right.Resource = "groups"
			case key == authenticationv1.ImpersonateUIDHeader:
				right.Group, right.Resource = authenticationv1.GroupName, "uids"
			case isExtra:
				right.Group, right.Resource, right.Subresource = authenticationv1.GroupName, "userextras", strings.ToLower(extra)
				if unescaped, err := url.PathUnescape(right.Subresource); err == nil {
					right.Subresource = unescaped
				}
			default:
				continue
			}
			rights = append(rights, right)
		}
	}
	return rights
}
