package room

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastcall/lastcall/drainer/cluster"
)

// Map is the nodes of a cluster, and the pods that take their room. It is not safe for concurrent use.
type Map struct {
	hosts map[string]*host
	// staying are the hosts that take pods, by name. It is nil until a survey needs it.
	staying []*host
	// draining are those that Lastcall has tainted, and asked those of the latest survey, whose taints may not show yet.
	draining map[string]bool
	asked    map[string]Drain
	// tenants are all pods that have not finished and are no placeholders, and waiting those with no node.
	tenants, waiting map[types.UID]*tenant
	// volumes has the PersistentVolume of each claim.
	volumes map[types.NamespacedName]*corev1.PersistentVolume

	labelIndex
	departures
	version int
}

// New returns a Map of the Nodes, Pods and PersistentVolumes among the objects. A pod needs a UID.
func New(objects ...runtime.Object) *Map {
	m := &Map{
		hosts: map[string]*host{}, draining: map[string]bool{},
		tenants: map[types.UID]*tenant{}, waiting: map[types.UID]*tenant{},
		volumes:    map[types.NamespacedName]*corev1.PersistentVolume{},
		labelIndex: newLabelIndex(), departures: newDepartures(),
	}
	for _, object := range objects {
		switch o := object.(type) {
		case *corev1.Node:
			m.NodeChanged(nil, o)
		case *corev1.Pod:
			m.PodChanged(nil, o, time.Time{})
		case *corev1.PersistentVolume:
			m.VolumeChanged(nil, o)
		}
	}
	return m
}

// Version changes whenever a survey could find something else.
func (m *Map) Version() int { return m.version }

// Node returns a node, or nil.
func (m *Map) Node(name string) *corev1.Node {
	if h := m.hosts[name]; h != nil {
		return h.node
	}
	return nil
}

// NodeChanged takes a change to a Node. For a new one old is nil, and for a deleted one now is.
func (m *Map) NodeChanged(old, now *corev1.Node) {
	h := m.hostOf(cmp.Or(now, old).Name)
	old, h.node = h.node, now
	if old != nil && now != nil && offersTheSame(old, now) {
		return
	}
	if old != nil {
		h.free.add(amountsOf(old.Status.Allocatable), -1)
	}
	if now != nil {
		h.free.add(amountsOf(now.Status.Allocatable), 1)
	}
	wasDraining := m.draining[h.name]
	cluster.Put(m.draining, h.name, true, now != nil && cluster.IsDrainedByLastcall(now))
	if m.draining[h.name] && !wasDraining {
		for _, t := range h.tenants {
			m.noteIfStopping(t)
		}
	}
	m.dropIfUnused(h)
	m.staying = nil
	m.version++
}

func offersTheSame(a, b *corev1.Node) bool {
	offered := amountsOf(a.Status.Allocatable)
	return cluster.StateOf(a) == cluster.StateOf(b) && cluster.IsNodeReady(a) == cluster.IsNodeReady(b) &&
		cluster.IsAtRisk(a) == cluster.IsAtRisk(b) && cluster.DeadlineOf(a).Equal(cluster.DeadlineOf(b)) && maps.Equal(a.Labels, b.Labels) &&
		reflect.DeepEqual(a.Spec.Taints, b.Spec.Taints) && offered.equal(amountsOf(b.Status.Allocatable))
}

// VolumeChanged takes a change to a PersistentVolume, which may tie a pod to a zone or to one node.
func (m *Map) VolumeChanged(old, now *corev1.PersistentVolume) {
	if claim, bound := claimOf(old); bound && m.volumes[claim] != nil && m.volumes[claim].Name == old.Name {
		delete(m.volumes, claim)
	}
	if claim, bound := claimOf(now); bound {
		m.volumes[claim] = now
	}
	m.version++
}

func claimOf(volume *corev1.PersistentVolume) (claim types.NamespacedName, bound bool) {
	if volume == nil || volume.Spec.ClaimRef == nil || volume.Status.Phase == corev1.VolumeReleased {
		return claim, false
	}
	return types.NamespacedName{Namespace: volume.Spec.ClaimRef.Namespace, Name: volume.Spec.ClaimRef.Name}, true
}

// PodChanged takes a change to a Pod, which was seen at a time.
func (m *Map) PodChanged(old, now *corev1.Pod, at time.Time) {
	if isReservation(cmp.Or(now, old)) {
		return
	}
	before := m.tenants[cmp.Or(now, old).UID]
	if now != nil && cluster.IsFinished(now) {
		now = nil
	}
	if before == nil && now == nil {
		return
	}
	if before != nil && now != nil && before.isStill(now) {
		before.pod = now
		return
	}
	var after *tenant
	if before != nil {
		m.setTenant(before, false)
	}
	if now != nil {
		after = newTenant(now)
		m.setTenant(after, true)
	}
	m.followMove(before, after, at)
	m.version++
}

// isStill reports a change that no survey would notice, as most of a pod's status is.
func (t *tenant) isStill(pod *corev1.Pod) bool {
	was := t.pod
	return was.Spec.NodeName == pod.Spec.NodeName && was.Status.NominatedNodeName == pod.Status.NominatedNodeName &&
		cluster.IsTerminating(was) == cluster.IsTerminating(pod) && cluster.IsUnschedulable(was) == cluster.IsUnschedulable(pod) &&
		maps.Equal(was.Labels, pod.Labels) && t.requests.equal(takenBy(pod))
}

func (m *Map) setTenant(t *tenant, present bool) {
	uid, node := t.pod.UID, t.pod.Spec.NodeName
	cluster.Put(m.tenants, uid, t, present)
	if node == "" {
		cluster.Put(m.waiting, uid, t, present)
		return
	}
	t.host = m.hostOf(node)
	cluster.Put(t.host.tenants, uid, t, present)
	m.index(t, present)
	if present {
		t.host.take(t, 1)
		return
	}
	t.host.take(t, -1)
	m.dropIfUnused(t.host)
}

func (m *Map) hostOf(name string) *host {
	if m.hosts[name] == nil {
		m.hosts[name] = &host{name: name, taken: map[int32]*amounts{}, tenants: map[types.UID]*tenant{}}
	}
	return m.hosts[name]
}

func (m *Map) dropIfUnused(h *host) {
	if h.node == nil && len(h.tenants) == 0 {
		delete(m.hosts, h.name)
	}
}

func (m *Map) isDraining(node string) bool {
	_, asked := m.asked[node]
	return asked || m.draining[node]
}

func (m *Map) stayingHosts() []*host {
	if m.staying != nil {
		return m.staying
	}
	m.staying = []*host{}
	for _, h := range m.hosts {
		if h.node != nil && cluster.TakesPods(h.node) {
			m.staying = append(m.staying, h)
		}
	}
	slices.SortFunc(m.staying, func(a, b *host) int { return cmp.Compare(a.name, b.name) })
	return m.staying
}
