package kubelet_test

import (
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	batchv1client "k8s.io/client-go/kubernetes/typed/batch/v1"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
)

var fromCache = metav1.ListOptions{ResourceVersion: "0"}

func TestJobCompletes(t *testing.T) {
	f := newFixture(t)
	f.start(controlPlane(), kubelet.Options{})
	spec := newPod("").Spec
	spec.RestartPolicy = corev1.RestartPolicyNever
	spec.InitContainers = []corev1.Container{{Name: "side", Image: "app:1", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}}
	jobs := batchv1client.NewForConfigOrDie(controlPlane()).Jobs(f.namespace)
	changes, err := jobs.Watch(f.ctx, fromCache)
	f.check(err)
	_, err = jobs.Create(f.ctx, &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: "j"},
		Spec:       batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: spec}},
	}, metav1.CreateOptions{})
	f.check(err)
	job := f.next(changes, func(e watch.Event) bool { return e.Object.(*batchv1.Job).Status.CompletionTime != nil }).(*batchv1.Job)
	if job.Status.Succeeded != 1 || job.Status.Failed != 0 {
		t.Errorf("want one success, got %+v", job.Status)
	}
}

// Endpoints is deprecated, but it is the API that is strict about addresses.
func TestPodBecomesAnEndpoint(t *testing.T) {
	f := newFixture(t)
	f.start(controlPlane(), kubelet.Options{})
	changes, err := f.client.Endpoints(f.namespace).Watch(f.ctx, fromCache)
	f.check(err)
	pod := newPod("p")
	pod.Labels = map[string]string{"app": "p"}
	_, err = f.client.Services(f.namespace).Create(f.ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "s"},
		Spec:       corev1.ServiceSpec{Selector: pod.Labels, Ports: []corev1.ServicePort{{Port: 80}}},
	}, metav1.CreateOptions{})
	f.check(err)
	f.create(pod)
	endpoints := f.next(changes, func(e watch.Event) bool {
		subsets := e.Object.(*corev1.Endpoints).Subsets
		return len(subsets) > 0 && len(subsets[0].Addresses) > 0
	}).(*corev1.Endpoints)
	if got, want := endpoints.Subsets[0].Addresses[0].IP, f.current().Status.PodIP; got != want {
		t.Errorf("the endpoint is %s, want %s", got, want)
	}

	for ip, accepted := range map[string]bool{
		"192.0.2.2": true, "198.51.100.2": true, "203.0.113.2": true, "127.0.0.2": false, "169.254.0.2": false,
	} {
		_, err := f.client.Endpoints(f.namespace).Create(f.ctx, &corev1.Endpoints{
			ObjectMeta: metav1.ObjectMeta{Name: "trial"},
			Subsets:    []corev1.EndpointSubset{{Addresses: []corev1.EndpointAddress{{IP: ip}}}},
		}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if (err == nil) != accepted {
			t.Errorf("%s: got %v, want accepted=%t", ip, err, accepted)
		}
	}
}

func TestPodWaitsForItsClaim(t *testing.T) {
	f := newFixture(t)
	f.start(controlPlane(), kubelet.Options{})
	pod := newPod("p")
	pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"},
	}}}
	f.create(pod)
	f.await(unschedulable)

	volumes, err := f.client.PersistentVolumes().Watch(f.ctx, fromCache)
	f.check(err)
	claims := f.client.PersistentVolumeClaims(f.namespace)
	size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	_, err = claims.Create(f.ctx, &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: "data"},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: size},
		},
	}, metav1.CreateOptions{})
	f.check(err)
	f.await(ready)
	claim, err := claims.Get(f.ctx, "data", metav1.GetOptions{})
	f.check(err)
	if claim.Status.Phase != corev1.ClaimBound || !claim.Status.Capacity.Storage().Equal(*size.Storage()) {
		t.Errorf("the pod is ready, but its claim is %+v", claim.Status)
	}

	f.check(claims.Delete(f.ctx, "data", metav1.DeleteOptions{}))
	f.check(f.pods.Delete(f.ctx, "p", metav1.DeleteOptions{}))
	volume := f.next(volumes, deleted).(*corev1.PersistentVolume)
	if volume.Name != claim.Spec.VolumeName || volume.Spec.ClaimRef.UID != claim.UID {
		t.Errorf("volume %s went, want %s", volume.Name, claim.Spec.VolumeName)
	}
}
