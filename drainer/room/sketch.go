package room

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastcall/lastcall/drainer/cluster"
)

// Sketch is a Map for one question about one node. It is shown every pod of the cluster, but of most
// it keeps only a sum for each node, so that an agent can afford it.
//
// Call AddNode for each node, then AddOwnPod for each pod of the node that asks, then AddVolume and
// AddPod for all volumes and pods, and then Problems.
type Sketch struct {
	m *Map
	// own are the node's pods, and terms their affinity, anti-affinity and topology spread.
	own   []*corev1.Pod
	terms []term
}

// NewSketch begins a Sketch for a node's drain.
func NewSketch(node string, drain Drain) *Sketch {
	s := &Sketch{m: New()}
	s.m.asked = map[string]Drain{node: drain}
	return s
}

// AddNode takes a node.
func (s *Sketch) AddNode(node *corev1.Node) {
	kept := *node
	kept.ManagedFields = nil
	TrimNode(&kept)
	s.m.NodeChanged(nil, &kept)
}

// AddOwnPod takes a pod of the node that asks.
func (s *Sketch) AddOwnPod(pod *corev1.Pod) {
	terms := slices.Concat(requiredAffinity(pod), cluster.RequiredAntiAffinity(pod))
	for _, c := range requiredSpreads(pod) {
		terms = append(terms, spreadTerm(pod, c))
	}
	s.own, s.terms = append(s.own, pod), append(s.terms, termsOf(pod, terms)...)
}

// NeedsVolumes reports whether AddVolume has anything to add.
func (s *Sketch) NeedsVolumes() bool {
	return slices.ContainsFunc(s.own, func(pod *corev1.Pod) bool { return len(cluster.ClaimsOf(pod)) > 0 })
}

// AddVolume takes a PersistentVolume.
func (s *Sketch) AddVolume(volume *corev1.PersistentVolume) {
	claim, bound := claimOf(volume)
	mounts := func(pod *corev1.Pod) bool {
		return pod.Namespace == claim.Namespace && slices.Contains(cluster.ClaimsOf(pod), claim.Name)
	}
	if bound && slices.ContainsFunc(s.own, mounts) {
		s.m.VolumeChanged(nil, volume)
	}
}

// AddPod takes a pod that has not finished.
func (s *Sketch) AddPod(pod *corev1.Pod) {
	if isReservation(pod) {
		return
	}
	t, node := newTenant(pod), pod.Spec.NodeName
	if node != "" && !s.m.isDraining(node) && !s.isNeighbour(t) {
		s.m.hostOf(node).take(t, 1)
		return
	}
	kept := pod.DeepCopy()
	kept.ManagedFields = nil
	TrimPod(kept)
	s.m.PodChanged(nil, kept, time.Time{})
}

// isNeighbour reports a pod that has a say in where one of the node's may go.
func (s *Sketch) isNeighbour(t *tenant) bool {
	return slices.ContainsFunc(s.terms, func(own term) bool { return own.selects(t.pod) }) ||
		slices.ContainsFunc(t.repels, func(repel term) bool { return slices.ContainsFunc(s.own, repel.selects) })
}

// Problems names the pods that fit nowhere.
func (s *Sketch) Problems() map[types.UID]Problem {
	return s.m.Survey(Question{Nodes: s.m.asked}).Problems
}
