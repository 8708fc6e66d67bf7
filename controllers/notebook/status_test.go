package notebook

import (
	"encoding/json"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsettle-k8s/unsettle/controllers/internal/workload"
	"github.com/unsettle-k8s/unsettle/controllers/notebook/api"
)

func newNotebook() *api.Notebook {
	notebook := &api.Notebook{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "test"}}
	notebook.Spec.Template.Spec.Containers = []corev1.Container{{Name: "server", Image: "jupyter"}}
	return notebook
}

func TestDesiredStatus(t *testing.T) {
	waiting := func(name, reason string) corev1.ContainerStatus {
		return corev1.ContainerStatus{Name: name, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}}
	}
	tests := []struct {
		name     string
		children workload.Children
		want     string
	}{
		{
			name: "no pod",
			want: `{"conditions":[],"readyReplicas":0,"containerState":{}}`,
		},
		{
			name:     "ready before the pod is seen",
			children: workload.Children{ReadyReplicas: 1},
			want:     `{"conditions":[],"readyReplicas":1,"containerState":{}}`,
		},
		{
			name: "the pod's conditions and the server's state",
			children: workload.Children{Pod: &corev1.Pod{Status: corev1.PodStatus{
				Conditions:        []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse, Reason: "ContainersNotReady"}},
				ContainerStatuses: []corev1.ContainerStatus{waiting("proxy", "ContainerCreating"), waiting("server", "ErrImagePull")},
			}}},
			want: `{"conditions":[{"type":"Ready","status":"False","reason":"ContainersNotReady"}],` +
				`"readyReplicas":0,"containerState":{"waiting":{"reason":"ErrImagePull"}}}`,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			notebook := newNotebook()
			status := desiredStatus(notebook, test.children)
			got, err := json.Marshal(status)
			if err != nil || string(got) != test.want {
				t.Fatalf("got %s, %v\nwant %s", got, err, test.want)
			}
			if statusStored(notebook, status) {
				t.Error("a Notebook with no status counts as having it")
			}
			if err := json.Unmarshal(got, &notebook.Status); err != nil {
				t.Fatal(err)
			}
			if !statusStored(notebook.DeepCopy(), status) {
				t.Error("the status would be written again after it was stored")
			}
		})
	}
}
