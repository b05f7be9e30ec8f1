package room

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastcall/lastcall/drainer/cluster"
)

// Between a pod's going and the making of its successor, no object asks for the room that the
// successor will take. So a Map remembers the pods that leave draining nodes.

// SuccessorWait is how long a pod's controller is given to make its successor. Its workload may have been scaled down.
const SuccessorWait = 30 * time.Second

// stuckWait is how long a pod may outlast its grace period, as it does on a dead node, before its room is given up.
const stuckWait = 2 * time.Minute

type departures struct {
	departed map[types.UID]*departure
	// byWorkload has the same, for a new pod to find the one that it succeeds.
	byWorkload cluster.Index[cluster.Workload, types.UID, *departure]
}

func newDepartures() departures {
	return departures{map[types.UID]*departure{}, cluster.Index[cluster.Workload, types.UID, *departure]{}}
}

// departure is a pod that is detached, terminating or gone, and whose successor the scheduler has yet to try.
type departure struct {
	*tenant
	// due is when its controller could make the successor. It is zero while that waits for the pod to be gone.
	due       time.Time
	successor types.UID
}

// AwaitsSuccessor reports a pod that has left a draining node, or is leaving it, and whose successor the
// scheduler has yet to try. If nothing happens that ends at until, unless that is zero.
func (m *Map) AwaitsSuccessor(pod types.UID, now time.Time) (awaits bool, until time.Time) {
	d := m.departed[pod]
	switch {
	case d == nil:
		return false, time.Time{}
	case !d.due.IsZero():
		until = d.due.Add(SuccessorWait)
	case cluster.IsTerminating(d.pod):
		until = d.pod.DeletionTimestamp.Add(stuckWait)
	default:
		return true, time.Time{}
	}
	return now.Before(until), until
}

func hasLeft(pod *corev1.Pod) bool { return cluster.IsTerminating(pod) || cluster.IsDetached(pod) }

// hasSuccessor reports a pod that something will make again on another node.
func hasSuccessor(pod *corev1.Pod) bool {
	return !cluster.WorkloadOf(pod).IsBare() && !cluster.BelongsToNode(pod)
}

// followMove notes a pod's departure, or a successor's coming. before is nil for a new pod, and after for one that is gone.
func (m *Map) followMove(before, after *tenant, at time.Time) {
	switch {
	case after == nil:
		m.noteGone(before, at)
	case before == nil && after.host == nil:
		m.noteSuccessor(after.pod)
	case before == nil:
		m.noteIfStopping(after)
	case before.host == nil:
		m.noteTried(after.pod)
	case !hasLeft(after.pod):
		m.endDeparture(m.departed[after.pod.UID]) // it has been given back
	case !hasLeft(before.pod) && cluster.IsSucceededAtOnce(after.pod):
		m.noteDeparture(after, at)
	case !hasLeft(before.pod):
		m.noteDeparture(after, time.Time{})
	}
}

// noteIfStopping is for a pod that may have been told to stop before its drain was known.
func (m *Map) noteIfStopping(t *tenant) {
	if cluster.IsTerminating(t.pod) && !cluster.IsSucceededAtOnce(t.pod) && m.departed[t.pod.UID] == nil {
		m.noteDeparture(t, time.Time{})
	}
}

func (m *Map) noteGone(t *tenant, at time.Time) {
	switch d := m.departed[t.pod.UID]; {
	case t.host == nil:
		m.noteTried(t.pod)
	case d != nil && d.due.IsZero():
		d.due = at
	case d == nil && !hasLeft(t.pod) && cluster.WorkloadOf(t.pod).Kind != "Job":
		m.noteDeparture(t, at)
	}
}

func (m *Map) noteDeparture(t *tenant, due time.Time) {
	if m.isDraining(t.host.name) && hasSuccessor(t.pod) {
		d := &departure{tenant: t, due: due}
		m.departed[t.pod.UID] = d
		m.byWorkload.Set(cluster.WorkloadOf(t.pod), t.pod.UID, d, true)
	}
}

// noteSuccessor credits a new pod to one that left: in a StatefulSet its namesake, and otherwise the first by name.
func (m *Map) noteSuccessor(pod *corev1.Pod) {
	var first *departure
	w := cluster.WorkloadOf(pod)
	for _, d := range m.byWorkload[w] {
		succeeds := d.successor == "" && (w.Kind != "StatefulSet" || d.pod.Name == pod.Name)
		if succeeds && (first == nil || d.pod.Name < first.pod.Name) {
			first = d
		}
	}
	if first != nil {
		first.successor = pod.UID
	}
}

// noteTried ends the departure of a pod whose successor has a node now, or asks for one by itself.
func (m *Map) noteTried(successor *corev1.Pod) {
	for _, d := range m.byWorkload[cluster.WorkloadOf(successor)] {
		if d.successor == successor.UID {
			m.endDeparture(d)
		}
	}
}

func (m *Map) endDeparture(d *departure) {
	if d != nil {
		delete(m.departed, d.pod.UID)
		m.byWorkload.Set(cluster.WorkloadOf(d.pod), d.pod.UID, d, false)
	}
}

// dropOldDepartures returns when the next will be too old.
func (m *Map) dropOldDepartures(now time.Time) (next time.Time) {
	for uid, d := range m.departed {
		awaits, until := m.AwaitsSuccessor(uid, now)
		if !awaits {
			m.endDeparture(d)
		} else if !until.IsZero() && (next.IsZero() || until.Before(next)) {
			next = until
		}
	}
	return next
}
