package kubelet_test

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
)

func Example() {
	ctx := context.Background()
	config := controlPlane() // in an envtest suite, what testEnv.Start returned

	node, err := kubelet.Start(ctx, config, kubelet.Options{
		Faults: func(_ *corev1.Pod, c *corev1.Container, failure kubelet.Failure) bool {
			return failure == kubelet.PullError && c.Image == "typo:1"
		},
	})
	must(err)
	defer node.Stop()

	pods := corev1client.NewForConfigOrDie(config).Pods("default")
	changes, err := pods.Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
	must(err)
	defer changes.Stop()
	_, err = pods.Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "typo:1"}}},
	}, metav1.CreateOptions{})
	must(err)
	defer func() { must(pods.Delete(ctx, "web", *metav1.NewDeleteOptions(0))) }()

	for change := range changes.ResultChan() {
		for _, status := range change.Object.(*corev1.Pod).Status.ContainerStatuses {
			fmt.Println(status.State.Waiting.Reason)
			if status.State.Waiting.Reason == "ImagePullBackOff" {
				return
			}
		}
	}
	// Output:
	// ContainerCreating
	// ErrImagePull
	// ImagePullBackOff
}

func must(err error) {
	if err != nil {
		log.Panic(err)
	}
}
