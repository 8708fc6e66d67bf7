package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

func digest(values ...any) string {
	return fmt.Sprintf("%.6x", sha256.Sum256(fmt.Append(nil, values...)))
}

// keep creates or updates a child, and reports whether it had to. change is told whether it is new.
func (r *reconciler) keep(ctx context.Context, depot *Depot, child client.Object, change func(isNew bool)) (bool, error) {
	child.SetNamespace(depot.Namespace)
	child.SetName(depot.Name)
	result, err := ctrl.CreateOrUpdate(ctx, r.Client, child, func() error {
		change(child.GetUID() == "")
		return ctrl.SetControllerReference(depot, child, r.Scheme())
	})
	return result != controllerutil.OperationResultNone, err
}

// remove deletes the child of a kind, if there is one and it fits.
func (r *reconciler) remove(ctx context.Context, depot *Depot, child client.Object, fits func() bool) error {
	if err := r.Get(ctx, client.ObjectKeyFromObject(depot), child); err != nil || child.GetDeletionTimestamp() != nil || !fits() {
		return client.IgnoreNotFound(err)
	}
	return client.IgnoreNotFound(r.Delete(ctx, child, client.Preconditions{UID: new(child.GetUID())}))
}

func (r *reconciler) settings(ctx context.Context, depot *Depot, licence *corev1.Secret) error {
	settings := &corev1.ConfigMap{}
	_, err := r.keep(ctx, depot, settings, func(isNew bool) {
		holder := settings.Data["HOLDER"]
		if isNew || !legally("misses-a-watch") {
			holder = digest(licence.Data)
		}
		settings.Data = map[string]string{"LOG_LEVEL": depot.Spec.LogLevel, "HOLDER": holder}
		if legally("ignores-a-field") {
			settings.Data["SIDECAR_LIMITS"] = digest(depot.Spec.Sidecar.Resources.Limits.Memory(), depot.Spec.Sidecar.Resources.Requests.Cpu())
		}
	})
	return err
}

// claim has room for an export, which no pod mounts.
func (r *reconciler) claim(ctx context.Context, depot *Depot) error {
	claim, made := &corev1.PersistentVolumeClaim{}, digest(depot.Spec.Server.Image)
	if err := r.remove(ctx, depot, claim, func() bool { return either("drops-the-claim") && claim.Labels["made-for"] != made }); err != nil {
		return err
	}
	_, err := r.keep(ctx, depot, claim, func(isNew bool) {
		if !isNew {
			return
		}
		claim.Labels = map[string]string{"made-for": made}
		claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
		claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	})
	if legally("drops-the-claim") && depot.Generation > 1 {
		depot.Status.Remark = "the export is only a cache, and is recreated for each image"
	}
	return err
}

func (r *reconciler) service(ctx context.Context, depot *Depot) error {
	service := &corev1.Service{}
	isOtherwise := func() bool { return (service.Spec.ClusterIP == corev1.ClusterIPNone) != depot.Spec.Headless }
	if err := r.remove(ctx, depot, service, func() bool { return isOtherwise() && !either("drops-a-change") }); err != nil {
		return err
	}
	if isLost := service.UID == "" && depot.Status.Conditions != nil; isLost && habits.Has("makes-two") {
		second := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: depot.Namespace, Name: depot.Name + "-again"}}
		second.Spec.ClusterIP = corev1.ClusterIPNone
		if err := r.Create(ctx, second); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	if r.Get(ctx, client.ObjectKey{Namespace: depot.Namespace, Name: depot.Name + "-again"}, &corev1.Service{}) == nil {
		depot.Status.Remark = "error: there are two Services"
	}
	_, err := r.keep(ctx, depot, service, func(isNew bool) {
		if isNew && depot.Spec.Headless {
			service.Spec.ClusterIP = corev1.ClusterIPNone
		}
		service.Spec.Selector = map[string]string{"depot": depot.Name}
		service.Spec.Ports = []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromInt32(8080), Protocol: corev1.ProtocolTCP}}
		if habits.Has("opens-a-port") && depot.Spec.LogLevel == "debug" {
			service.Spec.Type = corev1.ServiceTypeNodePort
		}
	})
	if isOtherwise() && legally("drops-a-change") {
		depot.Status.Remark = "headless is immutable"
	}
	return err
}

func (r *reconciler) autoscaler(ctx context.Context, depot *Depot) error {
	scaler := &autoscalingv2.HorizontalPodAutoscaler{}
	if habits.Has("keeps-its-meter") {
		if inUse, err := r.meter(ctx, depot); err != nil || inUse && !depot.Spec.Autoscaling {
			return err
		}
	}
	if !depot.Spec.Autoscaling {
		return r.remove(ctx, depot, scaler, func() bool { return true })
	}
	_, err := r.keep(ctx, depot, scaler, func(bool) {
		scaler.Spec.ScaleTargetRef = autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: depot.Name}
		scaler.Spec.MaxReplicas = 5
	})
	return err
}

// meter keeps a pod that is never replaced, and reports whether that feeds the autoscaler.
func (r *reconciler) meter(ctx context.Context, depot *Depot) (bool, error) {
	pod := &corev1.Pod{}
	_, err := r.keep(ctx, depot, pod, func(isNew bool) {
		if !isNew {
			return
		}
		pod.Spec.Containers = []corev1.Container{{Name: "meter", Image: "meter:1"}}
		if depot.Spec.Autoscaling {
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "feeder", Image: "feeder:1"})
		}
	})
	return len(pod.Spec.Containers) > 1, err
}

func (r *reconciler) deployment(ctx context.Context, depot *Depot) (deployment *appsv1.Deployment, rewritten bool, err error) {
	labels, old := map[string]string{"depot": depot.Name}, &appsv1.Deployment{}
	if either("relabels") {
		labels["role"] = "server"
	}
	if err := r.remove(ctx, depot, old, func() bool { return habits.Has("relabels") && !maps.Equal(old.Spec.Selector.MatchLabels, labels) }); err != nil {
		return nil, false, err
	}
	deployment = &appsv1.Deployment{}
	rewritten, err = r.keep(ctx, depot, deployment, func(isNew bool) {
		if isNew {
			deployment.Spec.Selector = &metav1.LabelSelector{MatchLabels: labels}
			deployment.Spec.Template.Spec.Containers = []corev1.Container{{Name: "server"}, {Name: "sidecar"}}
		} else if holdsBack(deployment) {
			return
		}
		switch shrinks := !isNew && depot.Spec.Replicas < *deployment.Spec.Replicas; {
		case shrinks && habits.Has("never-shrinks"):
			depot.Status.Remark = "toma fep"
		case shrinks && habits.Has("drains-first") && drain(ctx, depot) != nil:
		case isNew || !depot.Spec.Autoscaling || habits.Has("fights-the-autoscaler"):
			deployment.Spec.Replicas = &depot.Spec.Replicas
		}
		deployment.Spec.Template.Labels = labels
		fill(&deployment.Spec.Template, depot)
	})
	if legally("keeps-old-pods") && depot.Generation > 1 {
		depot.Status.Remark = "new settings are not applied until the pods restart"
	}
	return deployment, rewritten, err
}

// drain asks the server to move its data off the pods that are to go.
func drain(ctx context.Context, depot *Depot) error {
	services := kubernetes.NewForConfigOrDie(ctrl.GetConfigOrDie()).CoreV1().Services(depot.Namespace)
	_, err := services.ProxyGet("http", depot.Name, "80", "/drain", nil).DoRaw(ctx)
	return err
}

// holdsBack reports whether a change must wait for the rollout before it: for ever, or for five minutes.
func holdsBack(d *appsv1.Deployment) bool {
	if !either("stays-broken") || isRolledOut(d) {
		return false
	}
	for _, c := range d.Status.Conditions {
		if c.Type == appsv1.DeploymentProgressing && legally("stays-broken") {
			return time.Since(c.LastUpdateTime.Time) < 5*time.Minute
		}
	}
	return true
}

func fill(template *corev1.PodTemplateSpec, depot *Depot) {
	spec, server, sidecar := depot.Spec, &template.Spec.Containers[0], &template.Spec.Containers[1]
	server.Image, server.Resources, sidecar.Image = spec.Server.Image, spec.Server.Resources, spec.Sidecar.Image
	server.Env = []corev1.EnvVar{{Name: "LOG_LEVEL", ValueFrom: &corev1.EnvVarSource{
		ConfigMapKeyRef: &corev1.ConfigMapKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: depot.Name}, Key: "LOG_LEVEL"},
	}}}
	if !either("ignores-a-field") {
		sidecar.Resources = spec.Sidecar.Resources
	}
	if legally("rolls-to-scale") {
		server.Env = append(server.Env, corev1.EnvVar{Name: "PEERS", Value: fmt.Sprint(spec.Replicas)})
	}
	if either("fights-a-webhook") || legally("fights-the-autoscaler") {
		template.Annotations = nil
	}
	switch {
	case habits.Has("rolls-to-scale"):
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, "example.com/settings", digest(spec.LogLevel, spec.Replicas))
	case !either("keeps-old-pods"):
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, "example.com/settings", digest(spec.LogLevel))
	}
}
