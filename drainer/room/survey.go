package room

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastcall/lastcall/drainer/cluster"
)

// Problem is why a pod has nowhere to go.
type Problem int

// The problems.
const (
	Fits        Problem = iota
	NodesFull           // the nodes that it may run on lack what it requests
	NoNodeSuits         // no node meets its scheduling constraints
	CannotTell          // it claims devices, of which a survey knows nothing
	MustPreempt         // it fits only in place of pods of a lower priority
	Pinned              // it can run on no node but its own
	Contested           // it fits, unless other pods' successors are placed first
	Superseded          // it is detached, and the room that there is will go to its replacement
)

// NeedsMachine reports a problem that is worth a new machine.
func (p Problem) NeedsMachine() bool { return p == NodesFull || p == NoNodeSuits || p == Contested }

// Question is what a survey is asked.
type Question struct {
	// Nodes are being drained, whether or not their taints show yet. The pods of any other node that
	// Lastcall has tainted compete with theirs.
	Nodes map[string]Drain
	// AskedToGo reports a pod that has been evicted or detached, though the Map may not show it yet. It may be nil.
	AskedToGo func(types.UID) bool
	// Placeholders has, for each pod that has one, the placeholder that keeps room for it.
	Placeholders map[types.UID]*corev1.Pod
	Now          time.Time
}

// Drain is what a survey needs to know of one node's drain.
type Drain struct {
	// AvoidsNodesAtRisk says that a node which has a notice itself does not count as room.
	AvoidsNodesAtRisk bool
	// CanWait says that even a Deployment's pod that gives way needs room. In a hurry, it is taken to be there only to keep room free.
	CanWait bool
}

// Findings are a survey's answer.
type Findings struct {
	// Nodes are those whose pods were placed: the question's, and the others that Lastcall has tainted.
	Nodes map[string]Drain
	// Problems has the pods that fit nowhere, and Places a node for each of the others.
	Problems map[types.UID]Problem
	Places   map[types.UID]string
	// Expires is when the answer may change although the Map has not. It is zero for never.
	Expires time.Time
}

const (
	// reservedPriority is that of a placeholder.
	reservedPriority = -1
	// choices is how many nodes with room are compared. Like the scheduler, a survey of a large cluster looks at a sample.
	choices = 8
)

// survey is one trial of all the moves. It takes room in the Map itself, and undoes that at its end.
type survey struct {
	*Map
	Findings
	tallies *tallies
	// targets are the hosts that take pods, and placed the movers that have been given one.
	targets []*host
	placed  map[*mover]*host
	// stuck has the workloads that have waiting pods, and whether none of those has found a place.
	stuck map[cluster.Workload]bool
	// offered is what each host had free before it was given a pod that has yet to be evicted.
	offered   map[*host]*amounts
	contested map[*host]bool
}

// Survey places the pods of all draining nodes, in one order, so that no two drains count on the same room.
func (m *Map) Survey(q Question) Findings {
	m.asked = q.Nodes
	s := &survey{
		Map: m, placed: map[*mover]*host{}, stuck: map[cluster.Workload]bool{},
		offered: map[*host]*amounts{}, contested: map[*host]bool{},
	}
	s.Findings = Findings{map[string]Drain{}, map[types.UID]Problem{}, map[types.UID]string{}, m.dropOldDepartures(q.Now)}
	for name := range m.draining {
		s.Nodes[name] = Drain{}
	}
	maps.Copy(s.Nodes, q.Nodes)
	s.targets = slices.DeleteFunc(slices.Clone(m.stayingHosts()), func(h *host) bool { return m.isDraining(h.name) })
	movers := m.movers(s.Nodes, q.AskedToGo)
	s.tallies = newTallies(m, movers)

	for _, mv := range movers {
		s.reserve(mv, q.Placeholders[mv.pod.UID])
	}
	// A committed pod's successor would preempt a placeholder, so reserved room is confirmed only after those.
	for _, mv := range movers {
		if mv.turn == committed && mv.reserved == nil {
			s.place(mv)
		}
	}
	for _, mv := range slices.Backward(movers) {
		s.confirm(mv)
	}
	for _, mv := range movers {
		if _, judged := s.Problems[mv.pod.UID]; !judged && s.placed[mv] == nil {
			s.place(mv)
		}
	}

	s.contestLateSuccessors(movers)
	for mv, h := range s.placed {
		h.take(mv.tenant, -1)
		if s.contested[h] && mv.turn != committed && mv.reserved != h && s.Problems[mv.pod.UID] == Fits {
			s.Problems[mv.pod.UID] = Contested
		}
	}
	maps.DeleteFunc(s.Places, func(uid types.UID, _ string) bool { return s.Problems[uid] != Fits })
	for uid, d := range m.departed {
		if cluster.IsDetached(d.pod) {
			s.Problems[uid] = Superseded
		}
	}
	return s.Findings
}

// reserve keeps the room that a mover's placeholder has been given.
func (s *survey) reserve(mv *mover, placeholder *corev1.Pod) {
	if placeholder == nil || cluster.IsTerminating(placeholder) || cluster.IsFinished(placeholder) {
		return
	}
	if h := s.hosts[placeholder.Spec.NodeName]; h != nil && h.node != nil && cluster.TakesPods(h.node) && !s.isDraining(h.name) {
		mv.reserved = h
		h.takeAt(reservedPriority, mv.requests, 1)
	}
}

// confirm gives a mover the room of its placeholder, if that is still there and the pod itself could run in it.
func (s *survey) confirm(mv *mover) {
	h := mv.reserved
	if h == nil {
		return
	}
	h.takeAt(reservedPriority, mv.requests, -1)
	s.tallies.lift(mv.tenant, -1)
	if h.free.holds(&mv.requests) && mv.suitability()(h) {
		s.occupy(mv, h)
		return
	}
	s.tallies.lift(mv.tenant, 1)
}

func (s *survey) occupy(mv *mover, h *host) {
	h.take(mv.tenant, 1)
	s.tallies.arrive(mv.tenant, h)
	s.placed[mv], s.Places[mv.pod.UID] = h, h.name
}

func (s *survey) place(mv *mover) {
	if mv.turn == inTheWay && !s.stuck[mv.workload] {
		s.Problems[mv.pod.UID] = Superseded
		return
	}
	// A pod that is detached stays until its replacement has been placed.
	leaves := mv.turn == inTheWay || !cluster.IsDetached(mv.pod)
	if leaves {
		s.tallies.lift(mv.tenant, -1)
	}
	h, problem := s.search(mv)
	if stuck, met := s.stuck[mv.workload]; mv.host == nil {
		s.stuck[mv.workload] = h == nil && (stuck || !met)
	}
	if problem == NodesFull && mv.turn == unwaiting {
		s.contest(mv)
	}
	switch {
	case h != nil:
		s.noteOffer(mv, h)
		s.occupy(mv, h)
	case leaves:
		s.tallies.lift(mv.tenant, 1)
	}
	if len(mv.pod.Spec.ResourceClaims) > 0 {
		problem = CannotTell
	}
	if problem != Fits {
		s.Problems[mv.pod.UID] = problem
	}
}

func (s *survey) noteOffer(mv *mover, h *host) {
	if mv.turn != committed && s.offered[h] == nil {
		s.offered[h] = &amounts{}
		s.offered[h].add(h.free, 1)
	}
}

// contest notes the room that a mover's successor would take, if the scheduler met it before the others'.
func (s *survey) contest(mv *mover) {
	suits := mv.suitability()
	for h, offered := range s.offered {
		if !s.contested[h] && offered.holds(&mv.requests) && suits(h) {
			s.contested[h] = true
		}
	}
}

// search finds the node on which a mover's successor would land. It can have one and a problem too.
func (s *survey) search(mv *mover) (*host, Problem) {
	suits := mv.suitability()
	fits := suits
	if !canPreempt(mv.pod) {
		fits = func(h *host) bool { return h.holdsUnpreempted(&mv.requests) && suits(h) }
	}
	if h := s.emptiest(mv, fits, reservedPriority); h != nil {
		return h, Fits
	}
	if mv.turn == committed && canPreempt(mv.pod) {
		// It takes a placeholder's room, and the cluster is still short of that much.
		if h := s.emptiest(mv, suits, reservedPriority+1); h != nil {
			return h, NodesFull
		}
	}
	if priority := priorityOf(mv.pod); priority > 0 && canPreempt(mv.pod) {
		if h := s.emptiest(mv, suits, priority); h != nil {
			return h, MustPreempt
		}
	}
	switch {
	case slices.ContainsFunc(s.targets, suits):
		return nil, NodesFull
	case s.isPinned(mv):
		return nil, Pinned
	}
	return nil, NoNodeSuits
}

// emptiest picks a node as the scheduler does by default, or gives nil.
func (s *survey) emptiest(mv *mover, suits func(*host) bool, preemptsBelow int32) (best *host) {
	found := 0
	for _, h := range s.targets {
		if !h.holds(&mv.requests, preemptsBelow) || !suits(h) {
			continue
		}
		if best == nil || h.free.size() > best.free.size() {
			best = h
		}
		found++
		if found == choices {
			break
		}
	}
	return best
}
