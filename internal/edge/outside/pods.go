package outside

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/podinfo"
)

// A roster has what a fake keeps for each of its pods. The service's lock guards it.
type roster struct {
	// members are in the order of their names.
	members []*member
	// disks are by what they last as long as, and groups by their owners.
	disks  map[string]*disk
	groups map[types.UID]map[string]any
	// followed is the length of the log up to which the fake has reacted.
	followed atomic.Int64
}

// A member is one run of a pod's first container.
type member struct {
	pod      *corev1.Pod
	restarts int32
	disk     *disk
	// owner is the pod's topmost. It is zero if there is none.
	owner metav1.OwnerReference
	group map[string]any

	// reachable lasts while the container runs and its node is there. It is nil at other times.
	reachable context.Context
	cutOff    context.CancelFunc
	program   *program
}

// A disk is what a volume would keep.
type disk struct {
	state map[string]any
	// number tells its folder from others.
	number int
}

func addRoster(_ *Services, s *service) error {
	if s.Pods == nil || !s.KeepsState() && s.Program == nil {
		return nil
	}
	s.roster = &roster{disks: map[string]*disk{}, groups: map[types.UID]map[string]any{}}
	if s.KeepsState() {
		s.states = append(s.states, func() any { return map[string]any{"pods": s.roster.listed(nil)} })
	}
	return nil
}

// followPods keeps a fake in step with the cluster, until the fakes are closed.
func (all *Services) followPods(s *service) {
	for seen := 0; all.open.Err() == nil; {
		entries, grew := all.Log.Since(seen)
		seen += len(entries)
		if slices.ContainsFunc(entries, isOfAPod) {
			s.mu.Lock()
			all.updateRoster(s)
			s.mu.Unlock()
		}
		if slices.ContainsFunc(entries, concernsAgents) {
			all.runAgents(s)
		}
		s.roster.followed.Store(int64(seen))
		select {
		case <-grew:
		case <-all.open.Done():
		}
	}
}

func isOfAPod(e history.Entry) bool {
	return e.Revision != nil && (history.Is(e.Revision.Object, "Pod") || history.Is(e.Revision.Object, "Node"))
}

// updateRoster lets pods join and leave. It needs the service's lock.
func (all *Services) updateRoster(s *service) {
	if s.roster == nil || all.open.Err() != nil {
		return
	}
	former := s.roster.members
	s.roster.members = nil
	var newcomers []*corev1.Pod
	for _, pod := range all.Cluster.Pods(all.open, metav1.NamespaceAll) {
		if !s.Pods.Fits(&pod) || !runs(&pod) {
			continue
		}
		i := slices.IndexFunc(former, func(m *member) bool { return m.pod.UID == pod.UID && m.restarts == firstContainer(&pod).RestartCount })
		if i < 0 {
			newcomers = append(newcomers, &pod)
			continue
		}
		former[i].pod = &pod
		s.roster.members = append(s.roster.members, former[i])
		former = slices.Delete(former, i, i+1)
	}
	// A process must have let go of its folder before the next one starts there.
	for _, m := range former {
		m.stop()
	}
	for _, pod := range newcomers {
		s.roster.members = append(s.roster.members, all.newMember(s, pod))
	}
	slices.SortFunc(s.roster.members, func(a, b *member) int { return cmp.Compare(podID(a.pod), podID(b.pod)) })
	for _, m := range s.roster.members {
		all.tend(s, m)
	}
	all.recordState(s)
}

func (all *Services) newMember(s *service, pod *corev1.Pod) *member {
	m := &member{pod: pod, restarts: firstContainer(pod).RestartCount}
	var lifetime string
	all.Log.View(func(world *history.State) {
		m.owner, lifetime = topmostOwner(world, pod), storageOf(world, pod)
	})
	if s.roster.disks[lifetime] == nil {
		s.roster.disks[lifetime] = &disk{state: all.initial(s, m, s.State), number: len(s.roster.disks)}
	}
	group := cmp.Or(m.owner.UID, types.UID(pod.Namespace))
	if s.roster.groups[group] == nil {
		s.roster.groups[group] = all.initial(s, m, s.Group)
	}
	m.disk, m.group = s.roster.disks[lifetime], s.roster.groups[group]
	return m
}

// tend follows a member's container and its node. A process on a lost node runs on, out of reach.
func (all *Services) tend(s *service, m *member) {
	if firstContainer(m.pod).State.Running == nil {
		m.stop()
		return
	}
	if s.RunsPerPod() && m.program == nil {
		all.startForPod(s, m)
	}
	if all.isLost(m.pod) {
		m.disconnect()
	} else if m.reachable == nil {
		m.reachable, m.cutOff = context.WithCancel(all.open)
	}
}

func (m *member) disconnect() {
	if m.reachable != nil {
		m.cutOff()
		m.reachable = nil
	}
}

func (m *member) stop() {
	m.disconnect()
	if m.program != nil {
		m.program.stop()
		m.program = nil
	}
}

// memberFor returns the one that a call to a pod is for, or nil. A call to no pod in particular gets the first that answers.
func (r *roster) memberFor(pod *corev1.Pod) *member {
	if r == nil {
		return nil
	}
	for _, m := range r.members {
		if pod == nil && m.reachable != nil || pod != nil && podID(m.pod) == podID(pod) {
			return m
		}
	}
	return nil
}

// listed has the members that answer, as CEL sees them: all, or those in the group of one.
func (r *roster) listed(beside *member) []any {
	pods := []any{}
	for _, m := range r.members {
		if m.reachable == nil || beside != nil && (m.owner.UID != beside.owner.UID || m.pod.Namespace != beside.pod.Namespace) {
			continue
		}
		pods = append(pods, map[string]any{
			"name": m.pod.Name, "namespace": m.pod.Namespace, "owner": m.owner.Name, "ip": m.pod.Status.PodIP, "ready": podinfo.Ready(m.pod),
			"state": maps.Clone(m.disk.state), "group": maps.Clone(m.group),
		})
	}
	return pods
}

// storageOf names what a pod's files last as long as: its claims, or else the pod if it has an emptyDir, or else one run of its container.
func storageOf(world *history.State, pod *corev1.Pod) string {
	kind, _ := world.Kinds.Find("PersistentVolumeClaim")
	claims, lastsWithPod := "", false
	for _, volume := range pod.Spec.Volumes {
		lastsWithPod = lastsWithPod || volume.EmptyDir != nil || volume.Ephemeral != nil
		if source := volume.PersistentVolumeClaim; source != nil {
			claims += pod.Namespace + "/" + source.ClaimName + " "
			if claim := world.Find(kind, pod.Namespace, source.ClaimName); claim != nil {
				claims += string(claim.GetUID())
			}
		}
	}
	switch {
	case claims != "":
		return claims
	case lastsWithPod:
		return string(pod.UID)
	}
	return fmt.Sprint(pod.UID, "/", firstContainer(pod).RestartCount)
}

func topmostOwner(world *history.State, pod *corev1.Pod) (owner metav1.OwnerReference) {
	seen := map[types.UID]bool{}
	for refs := pod.OwnerReferences; len(refs) > 0 && !seen[owner.UID]; {
		seen[owner.UID] = true
		controller := slices.IndexFunc(refs, func(ref metav1.OwnerReference) bool { return ref.Controller != nil && *ref.Controller })
		owner, refs = refs[max(0, controller)], nil
		if object := lookUp(world, pod.Namespace, owner); object != nil {
			refs = object.GetOwnerReferences()
		}
	}
	return owner
}

// lookUp returns the object that a reference in a namespace is to, or nil.
func lookUp(world *history.State, namespace string, ref metav1.OwnerReference) *unstructured.Unstructured {
	for _, kind := range world.Kinds {
		if kind.GroupKind() == schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind() {
			return cmp.Or(world.Find(kind, namespace, ref.Name), world.Find(kind, "", ref.Name))
		}
	}
	return nil
}

func podID(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }

func runs(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Running != nil })
}

// firstContainer is the one whose program a fake stands for, as kubectl takes it to be.
func firstContainer(pod *corev1.Pod) corev1.ContainerStatus {
	for _, status := range pod.Status.ContainerStatuses {
		if len(pod.Spec.Containers) == 0 || status.Name == pod.Spec.Containers[0].Name {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

// isLost reports whether a pod's node is out of reach. Its status still has the containers running, but not ready.
func (all *Services) isLost(pod *corev1.Pod) bool {
	return pod.Spec.NodeName != "" && !podinfo.Ready(pod) && all.Cluster.IsLost(all.open, pod.Spec.NodeName)
}
