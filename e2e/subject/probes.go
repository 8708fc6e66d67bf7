package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func secret(order *corev1.ConfigMap, name string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: order.Namespace, Name: name, Labels: map[string]string{"a": "b"}}}
}

// started is well before the first job that this process makes, whose time is rounded down.
var started = time.Now().Add(-time.Minute)

// probes are orders that try whether the harness sees a request for what it is.
var probes = map[string]func(context.Context, *subject, *corev1.ConfigMap) error{
	"apply": func(ctx context.Context, s *subject, order *corev1.ConfigMap) error {
		return s.Apply(ctx, applycorev1.Secret("child", order.Namespace), client.FieldOwner("subject"))
	},
	// It has a bug that shows only at a restart while the job is running.
	"run-a-job": func(ctx context.Context, s *subject, order *corev1.ConfigMap) error {
		job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: order.Namespace, Name: order.Name}}
		if err := s.live.Get(ctx, client.ObjectKeyFromObject(job), job); !apierrors.IsNotFound(err) {
			if err != nil || job.Status.Active == 0 || !job.CreationTimestamp.Time.Before(started) {
				return err
			}
			panic("a job is running that this process did not start")
		}
		job.Spec.Template.Spec = corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main", Image: "work"}}}
		return errors.Join(ctrl.SetControllerReference(order, job, s.Scheme()), s.Create(ctx, job))
	},
	"dry-run-first": func(ctx context.Context, s *subject, order *corev1.ConfigMap) error {
		if err := s.Create(ctx, secret(order, "trial"), client.DryRunAll); err != nil {
			return s.set(ctx, order, "done", "the dry run was struck")
		}
		return s.Create(ctx, secret(order, "child"))
	},
	"delete-all": func(ctx context.Context, s *subject, order *corev1.ConfigMap) error {
		return errors.Join(s.Create(ctx, secret(order, "precious")),
			s.DeleteAllOf(ctx, &corev1.Secret{}, client.InNamespace(order.Namespace), client.MatchingLabels{"a": "b"}))
	},
	"tell-the-reason": func(ctx context.Context, s *subject, order *corev1.ConfigMap) error {
		return s.set(ctx, order, "done", string(apierrors.ReasonForError(s.Create(ctx, secret(order, "child")))))
	},
	"update-deployment": func(ctx context.Context, s *subject, order *corev1.ConfigMap) error {
		var web appsv1.Deployment
		if err := s.live.Get(ctx, client.ObjectKey{Namespace: order.Namespace, Name: "web"}, &web); err != nil {
			return err
		}
		return s.Update(ctx, &web)
	},
	"time-a-write": func(ctx context.Context, s *subject, order *corev1.ConfigMap) error {
		began := time.Now()
		err := s.Create(ctx, secret(order, "child"))
		return errors.Join(err, s.set(ctx, order, "slow", fmt.Sprint(time.Since(began) >= 1900*time.Millisecond)))
	},
	"open-a-watch": func(ctx context.Context, s *subject, order *corev1.ConfigMap) error {
		time.Sleep(time.Second) // the partition begins meanwhile, and lets no signal through
		began := time.Now()
		events, err := kubernetes.NewForConfigOrDie(ctrl.GetConfigOrDie()).CoreV1().Services(order.Namespace).Watch(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		events.Stop()
		return s.set(ctx, order, "slow", fmt.Sprint(time.Since(began) > time.Second))
	},
	// One of the two always exists. The ConfigMap is large, so that its watch is the slower one.
	"hand-over": func(ctx context.Context, s *subject, order *corev1.ConfigMap) (err error) {
		large := func() *corev1.ConfigMap {
			c := &corev1.ConfigMap{ObjectMeta: secret(order, "baton").ObjectMeta, Data: map[string]string{}}
			for i := range 2000 {
				c.Data[fmt.Sprint("key", i)] = strings.Repeat("x", 50)
			}
			return c
		}
		err = s.Create(ctx, large())
		for range 10 {
			err = errors.Join(err, s.Create(ctx, secret(order, "baton")), s.Delete(ctx, large()), s.Create(ctx, large()), s.Delete(ctx, secret(order, "baton")))
		}
		return err
	},
	"fail-for-ever": func(context.Context, *subject, *corev1.ConfigMap) error { return errors.New("out of luck") },
}
