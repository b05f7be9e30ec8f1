package account

import (
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastcall/lastcall/drainer"
	"github.com/lastcall/lastcall/drainer/cluster"
)

// workload is the recent past of one workload's pods. All the accounts that concern it share it.
type workload struct {
	key      cluster.Workload
	accounts map[*account]bool
	// listed says that all its pods are known. Until then it has no harm.
	listed bool
	uid    types.UID
	// sizes are the replicas that it has wanted. A kind whose spec is not read has none.
	sizes   []size
	members map[types.UID]*member
	spans   []*span
	// lastMade is when its newest pod was made, and givenUp when its controller deleted each pod that was not Ready yet.
	lastMade time.Time
	givenUp  []time.Time
	delay    delay

	// replayed is when the spans' results were worked out. It is zero once they are out of date.
	replayed, compacted time.Time
}

// size is the replicas that a workload wants from some time on.
type size struct {
	from     time.Time
	replicas int
}

// member is one of a workload's pods.
type member struct {
	name    string
	created time.Time
	// last is its latest span, or nil, and readySince the timestamp with which that began.
	last       *span
	readySince time.Time
	// explains says that its creation has been taken for the time at which another pod left.
	explains bool
	// stopping and ended say that it has been seen so.
	stopping, ended bool
}

// span is a time in which one pod served.
type span struct {
	name string
	uid  types.UID
	// afterReboot says that the pod had been through the reboot of this drain before it began.
	afterReboot bool
	// created is set in a pod's first span, with which it may have replaced another pod.
	created     time.Time
	from, until moment
	// deletedIn is the second that the API server stamped on the deletion that ended it, if one did.
	deletedIn time.Time
	// disrupted says that no rollout or scale-down ended it, and onDraining that Lastcall was draining its node then.
	disrupted, onDraining bool
	// vanished says that the pod was found gone, so that until is only an upper bound.
	vanished bool
	// detached is when its replacement was asked for. serving is how many pods served then, if that was fewer than wanted.
	detached time.Time
	serving  int
	// pod is set if an account follows the pod.
	pod *pod
	// pastMove is what that account knew, once it has been dropped.
	pastMove move
	// An earlier drainer has counted the pod's harm up to countedTo. If settled, that was all of it.
	countedTo time.Time
	settled   bool
	// unwatchedTo is when this process took over, if the earlier drainer gave no outage at countedTo.
	unwatchedTo time.Time

	result
}

// move is when the drain began that has to move a pod, and whether an eviction of the pod has failed.
type move struct {
	began   time.Time
	refused bool
}

func (s *span) move() move {
	if s.pod == nil {
		return s.pastMove
	}
	return move{began: s.pod.account.started, refused: s.pod.refused}
}

// outliveAccount keeps what the workload's other accounts need, so that their harm stays as it was.
func (s *span) outliveAccount() {
	s.until, s.disrupted = s.end()
	s.pastMove = s.move()
	s.pod, s.onDraining = nil, true
}

// spec is what is read of a Deployment or a StatefulSet. One that is gone wants no replicas.
type spec struct {
	size
	uid types.UID
}

func hasSpec(key cluster.Workload) bool { return key.Kind == "Deployment" || key.Kind == "StatefulSet" }

func specOf(s *cluster.Snapshot, key cluster.Workload) spec {
	read := spec{size: size{from: now()}}
	take := func(meta metav1.ObjectMeta, replicas *int32) {
		if meta.DeletionTimestamp == nil {
			read.uid, read.replicas = meta.UID, int(cluster.Replicas(replicas))
		}
	}
	if d := s.Deployment(key); d != nil {
		take(d.ObjectMeta, d.Spec.Replicas)
	}
	if set := s.StatefulSet(key); set != nil {
		take(set.ObjectMeta, set.Spec.Replicas)
	}
	return read
}

func (w *workload) setSpec(read spec) {
	if read.uid != "" {
		w.uid = read.uid
	}
	if len(w.sizes) == 0 {
		read.from = time.Time{}
	}
	if hasSpec(w.key) && w.wanted() != read.replicas {
		w.sizes = append(w.sizes, read.size)
		w.touch()
	}
}

// wanted is its replicas now. It has no bound if they are not known.
func (w *workload) wanted() int {
	if len(w.sizes) == 0 {
		return math.MaxInt
	}
	return w.sizes[len(w.sizes)-1].replicas
}

// touch notes a change that could alter the harm.
func (w *workload) touch() {
	w.replayed = time.Time{}
	for a := range w.accounts {
		a.changed = a.changed || a.closed.IsZero()
	}
}

// note takes a sighting of one of its pods. The same one twice changes nothing.
func (w *workload) note(seen sighting, followed *pod) {
	m := w.members[seen.UID]
	if m == nil {
		m = &member{name: seen.Name, created: seen.created()}
		w.members[seen.UID], w.lastMade = m, later(w.lastMade, m.created)
		w.touch()
	}
	w.noteDelay(seen, m, followed)
	// A pod that is stopping when it is first seen has served until then.
	served := cluster.IsReady(seen.Pod) || (m.last == nil && cluster.HasReadyCondition(seen.Pod))
	restarted := m.isServing() && followed != nil && !followed.interrupted.IsZero() && !m.last.afterReboot
	if served && m.isServing() && (restarted || !m.readySince.Equal(cluster.ReadySince(seen.Pod))) {
		m.last.until = moment{Time: later(m.last.from.Time, seen.readyAt().Time), rough: true} // it was down for a time that nobody saw
	}
	if served && !m.isServing() {
		m.readySince = cluster.ReadySince(seen.Pod)
		s := &span{name: seen.Name, uid: seen.UID, from: seen.readyAt(), afterReboot: followed != nil && !followed.interrupted.IsZero()}
		if m.last == nil {
			s.created = m.created
		} else {
			s.from.Time = later(s.from.Time, m.last.until.Time)
		}
		m.last, w.spans = s, append(w.spans, s)
		w.touch()
	}
	if s := m.last; s != nil {
		w.noteInSpan(s, seen, followed)
	}
	if seen.deleted {
		if m.last == nil && !hasSpec(w.key) && seen.disruption() == "" {
			w.givenUp = append(w.givenUp, seen.at)
			w.touch()
		}
		delete(w.members, seen.UID)
	}
}

func (m *member) isServing() bool { return m.last != nil && m.last.until.IsZero() }

func (w *workload) noteInSpan(s *span, seen sighting, followed *pod) {
	if followed != nil && s.pod != followed {
		s.pod, followed.spans = followed, append(followed.spans, s)
		w.touch()
	}
	if mark := cluster.MarkOf(seen.Pod); mark.Detached() && s.detached.IsZero() {
		s.detached = seen.at
		if mark.Serving < mark.Replicas {
			s.serving = int(mark.Serving)
		}
	}
	if s.until.IsZero() && (seen.deleted || !cluster.IsReady(seen.Pod)) {
		s.until, s.onDraining, s.vanished = seen.unreadyAt(), seen.onDraining, cluster.IsReady(seen.Pod)
		s.until.Time = later(s.until.Time, s.from.Time)
		if cluster.IsTerminating(seen.Pod) && cluster.HasReadyCondition(seen.Pod) {
			s.deletedIn = cluster.DeletedAt(seen.Pod)
		}
		// An agent cannot tell whether another node's pod was deleted by an operator that had refused its eviction.
		byOperator := followed == nil && seen.onDraining && cluster.IsTerminating(seen.Pod) && w.key.Kind != "Deployment"
		s.disrupted = (seen.onFailed && !cluster.IsTerminating(seen.Pod)) || byOperator
		w.touch()
	}
	// Kubelet gives the condition only once the pod has ended. And a pod that had failed before is not brought down by it.
	evictedTooLate := followed != nil && followed.deletedFirst && outcomes[seen.disruption()] == drainer.Evicted
	if !s.until.IsZero() && !s.disrupted && seen.disruption() != "" && s.endedBy(seen) && !evictedTooLate {
		s.disrupted = true
		w.touch()
	}
}

// endedBy reports whether it was the pod's deletion, or its end, that ended the span.
func (s *span) endedBy(seen sighting) bool {
	if cluster.IsTerminating(seen.Pod) {
		return !seen.withdrawn().After(s.until.Add(time.Second))
	}
	return seen.deleted || cluster.IsFinished(seen.Pod)
}

// compact forgets what is too old to bear on any harm that is still counted.
func (w *workload) compact(at time.Time) {
	if at.Sub(w.compacted) < followFor {
		return
	}
	w.compacted = at
	old := func(t time.Time) bool { return !t.IsZero() && at.Sub(t) > 2*followFor }
	w.spans = slices.DeleteFunc(w.spans, func(s *span) bool { return old(s.until.Time) })
	w.givenUp = slices.DeleteFunc(w.givenUp, old)
	for len(w.sizes) > 1 && old(w.sizes[1].from) {
		w.sizes = w.sizes[1:]
		w.sizes[0].from = time.Time{}
	}
}
