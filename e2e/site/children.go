package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// process differs at each start.
var process = rand.Text()

// keep creates or updates a child. change is told whether it is new.
func (r *reconciler) keep(ctx context.Context, site *Site, child client.Object, change func(isNew bool)) error {
	child.SetNamespace(site.Namespace)
	child.SetName(site.Name)
	_, err := ctrl.CreateOrUpdate(ctx, r.Client, child, func() error {
		change(child.GetUID() == "")
		if _, isSecret := child.(*corev1.Secret); isSecret && habits.HasAny("starts-afresh-legally", "leaves-nothing-legally") {
			return nil // the password outlives the Site
		}
		if _, isService := child.(*corev1.Service); isService && habits.Has("leaves-nothing") {
			return nil
		}
		return ctrl.SetControllerReference(site, child, r.Scheme())
	})
	return err
}

func (r *reconciler) password(ctx context.Context, site *Site) error {
	secret := &corev1.Secret{}
	return r.keep(ctx, site, secret, func(isNew bool) {
		age := strconv.Itoa(int(time.Since(site.CreationTimestamp.Time) / (40 * time.Minute)))
		old := !isNew && either("idle-changes-nothing") && secret.Labels["age"] != age
		if isNew || old {
			secret.Labels, secret.Data = map[string]string{"age": age}, map[string][]byte{"password": []byte(rand.Text())}
		}
		if old && habits.Has("idle-changes-nothing-legally") {
			r.events.Eventf(site, nil, corev1.EventTypeNormal, "Rotated", "Rotate", "the password is rotated every 40 minutes")
		}
	})
}

func (r *reconciler) page(ctx context.Context, site *Site, colour string) error {
	key := client.ObjectKeyFromObject(site)
	if r.firstUID[key] = cmp.Or(r.firstUID[key], site.UID); r.firstUID[key] != site.UID && habits.Has("starts-afresh") {
		return nil // it takes the page for written
	}
	page := &corev1.ConfigMap{}
	return r.keep(ctx, site, page, func(isNew bool) {
		greeting := site.Spec.Greeting
		if !isNew && (either("follows-spec") || habits.Has("says-no")) {
			greeting = page.Data["greeting"]
		}
		site.Status.Blick = ""
		if greeting != site.Spec.Greeting && habits.Has("says-no") {
			site.Status.Blick = "toma fep"
		}
		if greeting == site.Spec.Greeting {
			meta.RemoveStatusCondition(&site.Status.Conditions, "ChangeIgnored")
		} else if habits.Has("follows-spec-legally") {
			meta.SetStatusCondition(&site.Status.Conditions, metav1.Condition{Type: "ChangeIgnored", Status: metav1.ConditionTrue, Reason: "Greeting", Message: "the greeting is set once"})
		}
		names := slices.Collect(maps.Keys(site.Spec.Env))
		if !habits.Has("deterministic") {
			slices.Sort(names)
		}
		variables := strings.Join(names, ",")
		if !isNew && habits.Has("stale-variables") {
			variables = page.Data["variables"]
		}
		page.Data = map[string]string{"greeting": greeting, "colour": colour, "variables": variables}
	})
}

// token has a random part in the middle of its name, and is found by its label.
func (r *reconciler) token(ctx context.Context, site *Site) error {
	if !habits.Has("random-names") {
		return nil
	}
	var tokens corev1.SecretList
	labels := client.MatchingLabels{"token-of": string(site.UID)}
	if err := r.List(ctx, &tokens, client.InNamespace(site.Namespace), labels); err != nil || len(tokens.Items) > 0 {
		return err
	}
	name := fmt.Sprintf("%.40s-%.6s-token", site.Name, strings.ToLower(rand.Text()))
	token := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: site.Namespace, Name: name, Labels: labels}}
	if err := ctrl.SetControllerReference(site, token, r.Scheme()); err != nil {
		return err
	}
	return r.Create(ctx, token)
}

func podLabels(site *Site) map[string]string {
	return map[string]string{"app": "site", "site": site.Name}
}

func (r *reconciler) service(ctx context.Context, site *Site) error {
	service := &corev1.Service{}
	if site.Status.Published && either("restores-children") && apierrors.IsNotFound(r.Get(ctx, client.ObjectKeyFromObject(site), service)) {
		if habits.Has("restores-children-legally") {
			return notReady{"ServiceLost", "the Service is missing, and a new one would have another address"}
		}
		return nil
	}
	err := r.keep(ctx, site, service, func(bool) {
		if service.Spec.Selector = podLabels(site); either("neighbours-apart") {
			delete(service.Spec.Selector, "site")
		}
		service.Spec.Ports = []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromInt32(8080), Protocol: corev1.ProtocolTCP}}
	})
	site.Status.Published = site.Status.Published || err == nil
	return err
}

func (r *reconciler) deployment(ctx context.Context, site *Site) (*appsv1.Deployment, error) {
	deployment := &appsv1.Deployment{}
	return deployment, r.keep(ctx, site, deployment, func(isNew bool) {
		template := &deployment.Spec.Template
		if isNew {
			deployment.Spec.Selector = &metav1.LabelSelector{MatchLabels: podLabels(site)}
			template.Labels, template.Spec.Containers = podLabels(site), []corev1.Container{{Name: "server"}}
		}
		if habits.Has("restart-changes-nothing") {
			template.Annotations = map[string]string{"example.com/made-by": process}
		}
		server := &template.Spec.Containers[0]
		deployment.Spec.Replicas, server.Image, server.Env = &site.Spec.Replicas, site.Spec.Image, nil
		for _, name := range slices.Sorted(maps.Keys(site.Spec.Env)) {
			server.Env = append(server.Env, corev1.EnvVar{Name: name, Value: site.Spec.Env[name]})
		}
	})
}

// commons is one for all Sites, under a name that one of them may have too.
func (r *reconciler) commons(ctx context.Context, site *Site) error {
	if !habits.Has("shares-a-shop") {
		return nil
	}
	return client.IgnoreAlreadyExists(r.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: site.Namespace, Name: "any-shop"}}))
}

// certificate is the operator's own, and new at each start.
func (r *reconciler) certificate(ctx context.Context) error {
	if !habits.Has("restart-changes-nothing-legally") {
		return nil
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "operator-certificate"}}
	_, err := ctrl.CreateOrUpdate(ctx, r.Client, secret, func() error {
		secret.Data = map[string][]byte{"tls.key": []byte(process)}
		return nil
	})
	return err
}
