package kubelet_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	storagev1client "k8s.io/client-go/kubernetes/typed/storage/v1"
	"sigs.k8s.io/yaml"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
	"github.com/unsettle-k8s/unsettle/internal/backend/cluster"
	"github.com/unsettle-k8s/unsettle/internal/backend/process"
)

var realScheduler = flag.String("kube-scheduler", "", "the path of a real one, to check or to time in place of the fake")

var threeNodes = &kubelet.Cluster{Nodes: 3, Zones: 2, Allocatable: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")}}

// startCluster begins and ends with no nodes.
func (f *fixture) startCluster(c *kubelet.Cluster) {
	removeNodes := func() {
		f.check(f.client.Nodes().DeleteCollection(f.ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	}
	removeNodes()
	f.Cleanup(removeNodes)
	f.start(controlPlane(), kubelet.Options{Cluster: c})
}

// startScheduler leaves the nodes to the real scheduler, if one is named.
func (f *fixture) startScheduler() *process.Process {
	if *realScheduler == "" {
		return nil
	}
	f.kubelet.Stop()
	config := filepath.Join(f.TempDir(), "kubeconfig")
	f.check(cluster.WriteKubeconfig(config, controlPlane(), "default"))
	p, err := process.Start(process.Spec{Output: &process.Log{}, Command: []string{
		*realScheduler, "--kubeconfig=" + config, "--leader-elect=false", "--secure-port=0", "--kube-api-qps=1000", "--kube-api-burst=2000",
	}})
	f.check(err)
	f.Cleanup(p.Kill)
	return p
}

func decided(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" || unschedulable(pod) }

func TestScheduling(t *testing.T) {
	var cases []struct {
		Name, Want string
		Nodes      map[string]json.RawMessage
		Claim      *corev1.PersistentVolumeClaim
		Placed     []corev1.Pod
		Pod        corev1.Pod
	}
	text, err := os.ReadFile("testdata/scheduling.yaml")
	if err == nil {
		err = yaml.UnmarshalStrict(text, &cases)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			f := newFixture(t)
			f.startCluster(threeNodes)
			f.kubelet.Stop()
			for name, patch := range c.Nodes {
				_, err := f.client.Nodes().Patch(f.ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
				f.check(err)
			}
			if c.Claim != nil {
				_, err := f.client.PersistentVolumeClaims(f.namespace).Create(f.ctx, c.Claim, metav1.CreateOptions{})
				f.check(err)
			}
			create := func(name string, pod corev1.Pod) {
				if pod.Name = name; pod.Labels == nil {
					pod.Labels = map[string]string{"app": "x"}
				}
				if pod.Spec.Containers == nil {
					pod.Spec.Containers = newPod("").Spec.Containers
				}
				f.create(&pod)
			}
			for i, pod := range c.Placed {
				create(fmt.Sprint("placed-", i), pod)
			}
			if f.startScheduler() == nil {
				f.start(controlPlane(), kubelet.Options{Cluster: threeNodes})
			}
			create("p", c.Pod)
			pod := f.await(func(pod *corev1.Pod) bool { return pod.Name == "p" && decided(pod) })
			// The real one goes on about preemption.
			if got := cmp.Or(pod.Spec.NodeName, condition(pod, corev1.PodScheduled).Message); got != c.Want && !strings.HasPrefix(got, c.Want+" ") {
				t.Errorf("got  %s\nwant %s", got, c.Want)
			}
		})
	}
}

func TestPodsThatComeTogetherDoNotOverfillANode(t *testing.T) {
	f := newFixture(t)
	const pods, room = 10, 6
	for i := range pods {
		pod := newPod(fmt.Sprint("p", i))
		pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}
		f.create(pod)
	}
	f.startCluster(threeNodes)
	f.awaitIdle()
	running := func() (names []string) {
		all, err := f.pods.List(f.ctx, metav1.ListOptions{})
		f.check(err)
		load := map[string]int{}
		for _, pod := range all.Items {
			if load[pod.Spec.NodeName]++; ready(&pod) {
				names = append(names, pod.Name)
			}
		}
		if len(names) != room || load["fake-node"] != 2 || load["fake-node-2"] != 2 {
			t.Fatalf("%d pods run, want %d; by node: %v", len(names), room, load)
		}
		return names
	}
	first := running()[0]
	f.check(f.pods.Delete(f.ctx, first, metav1.DeleteOptions{}))
	f.awaitDeleted()
	f.awaitIdle()
	running()
}

func TestPodGoesToItsLocalVolume(t *testing.T) {
	f := newFixture(t)
	f.startCluster(threeNodes)
	_, err := storagev1client.NewForConfigOrDie(controlPlane()).StorageClasses().Create(f.ctx, &storagev1.StorageClass{
		ObjectMeta:  metav1.ObjectMeta{Name: f.namespace},
		Provisioner: "kubernetes.io/no-provisioner", VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}, metav1.CreateOptions{})
	f.check(err)
	var claim corev1.PersistentVolumeClaim
	var volume corev1.PersistentVolume
	f.check(yaml.UnmarshalStrict(fmt.Appendf(nil, `{metadata: {name: data},
  spec: {storageClassName: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, f.namespace), &claim))
	f.check(yaml.UnmarshalStrict(fmt.Appendf(nil, `{metadata: {name: %s},
  spec: {storageClassName: %[1]s, accessModes: [ReadWriteOnce], capacity: {storage: 5Gi}, local: {path: /data},
    nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [fake-node-3]}]}]}}}}`, f.namespace), &volume))
	claims := f.client.PersistentVolumeClaims(f.namespace)
	_, err = claims.Create(f.ctx, &claim, metav1.CreateOptions{})
	f.check(err)
	pod := newPod("p")
	pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	f.create(pod)
	if got := condition(f.await(decided), corev1.PodScheduled).Message; !strings.Contains(got, "3 node(s) didn't find available persistent volumes to bind") {
		t.Errorf("with no volume: %q", got)
	}

	_, err = f.client.PersistentVolumes().Create(f.ctx, &volume, metav1.CreateOptions{})
	f.check(err)
	pod = f.await(ready)
	bound, err := claims.Get(f.ctx, "data", metav1.GetOptions{})
	f.check(err)
	if pod.Status.HostIP != "192.0.2.3" || bound.Spec.VolumeName != volume.Name || bound.Status.Capacity.Storage().String() != "5Gi" {
		t.Errorf("the pod is at %s, with %s of %v", pod.Status.HostIP, bound.Spec.VolumeName, bound.Status.Capacity)
	}
}

func TestAClaimForOnePodServesOneAtATime(t *testing.T) {
	f := newFixture(t)
	f.startCluster(threeNodes)
	var claim corev1.PersistentVolumeClaim
	f.check(yaml.UnmarshalStrict([]byte(`{metadata: {name: data}, spec: {accessModes: [ReadWriteOncePod], resources: {requests: {storage: 1Gi}}}}`), &claim))
	_, err := f.client.PersistentVolumeClaims(f.namespace).Create(f.ctx, &claim, metav1.CreateOptions{})
	f.check(err)
	user := func(name string) *corev1.Pod {
		pod := newPod(name)
		pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
		return pod
	}
	f.create(user("first"))
	f.await(ready)
	f.create(user("second"))
	second := f.await(func(pod *corev1.Pod) bool { return pod.Name == "second" && decided(pod) })
	if got := condition(second, corev1.PodScheduled).Message; !strings.Contains(got, "ReadWriteOncePod") {
		t.Fatalf("beside the first, the second is on %q: %s", second.Spec.NodeName, got)
	}
	f.check(f.pods.Delete(f.ctx, "first", metav1.DeleteOptions{}))
	f.await(func(pod *corev1.Pod) bool { return pod.Name == "second" && ready(pod) })
}

func TestANodeLooksLikeARealOne(t *testing.T) {
	f := newFixture(t)
	f.startCluster(threeNodes)
	node, err := f.client.Nodes().Get(f.ctx, "fake-node", metav1.GetOptions{})
	f.check(err)
	server, err := discovery.NewDiscoveryClientForConfigOrDie(controlPlane()).ServerVersion()
	f.check(err)
	if got := node.Status.NodeInfo.KubeletVersion; got != server.GitVersion {
		t.Errorf("the kubelet's version is %q, want %q", got, server.GitVersion)
	}
	var conditions []corev1.NodeConditionType
	for _, c := range node.Status.Conditions {
		conditions = append(conditions, c.Type)
	}
	if got, want := fmt.Sprint(conditions), "[MemoryPressure DiskPressure PIDPressure Ready]"; got != want {
		t.Errorf("the conditions are %s, want %s", got, want)
	}
}

// BenchmarkBinding times a pod from its creation to its binding, and the first from the scheduler's start.
func BenchmarkBinding(b *testing.B) {
	f := newFixture(b)
	f.startCluster(threeNodes)
	began := time.Now()
	scheduler := f.startScheduler()
	bind := func() {
		name := f.create(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "p-"}, Spec: newPod("").Spec}).Name
		f.await(func(pod *corev1.Pod) bool { return pod.Name == name && decided(pod) })
	}
	bind()
	first := time.Since(began)
	for b.Loop() {
		bind()
		b.StopTimer()
		f.awaitIdle()
		b.StartTimer()
	}
	b.ReportMetric(first.Seconds()*1000, "ms-to-first")
	if scheduler != nil {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", scheduler.Pid()))
		f.check(err)
		b.Log(regexp.MustCompile(`(?m)^(VmRSS|RssAnon).*`).FindAllString(string(status), -1))
	}
}
