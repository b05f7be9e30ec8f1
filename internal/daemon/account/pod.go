package account

import (
	"cmp"
	"slices"
	"time"

	"github.com/lastcall/lastcall/api/v1alpha1"
	"github.com/lastcall/lastcall/drainer"
	"github.com/lastcall/lastcall/drainer/cluster"
	"github.com/lastcall/lastcall/drainer/plan"
	"github.com/lastcall/lastcall/internal/record"
)

// pod is one pod that a drain has to move.
type pod struct {
	// Pod has what was seen, or stored by an earlier drainer. timeline adds what follows from that.
	v1alpha1.Pod
	account  *account
	workload cluster.Workload
	spans    []*span
	created  time.Time
	// seen is when this process last heard of it from the API, and removed when it found that it was no longer there.
	seen, removed time.Time
	// finishedBefore says that it had ended before the drain began, and refused that an eviction of it has failed.
	finishedBefore, refused bool
	// interrupted is when its kubelet found that its containers had ended unseen, if that was during the drain.
	interrupted time.Time
	// unconfirmed says that its kubelet is known never to have reported its end.
	unconfirmed bool
	// outlasted says that it stayed through the drain, so that what became of it is no part of this account.
	outlasted bool
	// asked says that another tool, whose drain this is, has asked for its eviction.
	asked bool
	// deletedFirst says that it was already stopping when an eviction came. Kubernetes accepts that all the same.
	deletedFirst bool
	// evicting says that its eviction was under way when the drain ended.
	evicting bool
	// foundEnded says that it had stopped in this drain when it was first seen, so that nothing shows whether it had served.
	foundEnded bool
	// recalled says that its changes have been found since it was deleted.
	recalled bool
	// writtenDead says that a Termination has had it as dead, so that it has been counted.
	writtenDead bool
}

// The reasons of the DisruptionTarget condition that say how a pod was asked to leave.
var outcomes = map[string]drainer.Outcome{"EvictionByEvictionAPI": drainer.Evicted, "DeletionByLastcall": drainer.Bypassed}

// rank orders outcomes by how much they say.
var rank = []drainer.Outcome{drainer.Remains, drainer.Left, drainer.Removed, drainer.Evicted, drainer.Bypassed}

func (p *pod) raiseOutcome(outcome drainer.Outcome) {
	if p.deletedFirst && outcome == drainer.Evicted {
		outcome = drainer.Removed
	}
	if slices.Index(rank, outcome) > slices.Index(rank, drainer.Outcome(p.Outcome)) {
		p.Outcome = string(outcome)
	}
}

func (p *pod) wasEvictedOrBypassed() bool {
	return p.Outcome == string(drainer.Evicted) || p.Outcome == string(drainer.Bypassed)
}

// wasMovedByItsOperator is for an operator, such as Strimzi, that refuses an eviction and then deletes the pod itself.
func (p *pod) wasMovedByItsOperator() bool {
	return p.refused && p.workload.Kind != "Deployment" && !p.Withdrawn.IsZero()
}

// note takes a sighting of the pod.
func (p *pod) note(seen sighting) {
	ended, sigkill := cluster.Ending(seen.Pod)
	if p.seen.IsZero() {
		p.seen, p.created, p.OwnGraceSeconds = seen.at, seen.created(), int64(cluster.OwnGrace(seen.Pod)/time.Second)
		began := p.account.started
		if cluster.IsTerminating(seen.Pod) {
			began = began.Add(-stale) // it was still on its way out, as far as whole seconds show
		}
		p.finishedBefore = cluster.IsFinished(seen.Pod) && (ended.IsZero() || seen.dated(ended).Before(began)) && !seen.wasJustDrained()
		p.foundEnded = !p.finishedBefore && cluster.IsTerminating(seen.Pod) && !ended.IsZero() && !cluster.HasReadyCondition(seen.Pod) &&
			p.workload.HasSiblings() && p.Withdrawn.IsZero()
	}
	if cluster.IsDetached(seen.Pod) {
		p.Detached = cmp.Or(p.Detached, seen.at)
	}
	if seen.wasDeletedPlainly() && !p.deletedFirst {
		p.deletedFirst = true
		if p.Outcome == string(drainer.Evicted) { // the eviction's answer has overtaken the watch
			p.Outcome = string(drainer.Removed)
		}
	}
	if cluster.IsTerminating(seen.Pod) {
		p.Withdrawn = cmp.Or(p.Withdrawn, seen.withdrawn().Time)
		p.GraceSeconds = cmp.Or(p.GraceSeconds, int64(cluster.GraceGiven(seen.Pod)/time.Second))
		p.raiseOutcome(cmp.Or(outcomes[seen.disruption()], drainer.Removed))
	}
	if at := seen.interruptedAt(); p.interrupted.IsZero() && !p.finishedBefore && p.account.wasUnderWayAt(at.Time) {
		p.interrupted = at.Time
	}
	// A kubelet that is back from a reboot ends what it finds left over.
	if m := p.account.machine; m.rebooted && !m.gone.IsZero() && ended.After(m.gone.Add(time.Second)) && !p.created.After(m.gone) {
		ended = time.Time{}
	}
	if p.Fate == "" && (p.finishedBefore || !ended.IsZero()) {
		p.Fate = v1alpha1.Stopped
		if !p.finishedBefore {
			p.Gone = later(seen.datedByKubelet(ended).Time, p.Withdrawn)
		}
		if sigkill && !p.finishedBefore && p.usedUpItsGrace(seen) {
			p.Fate = v1alpha1.Killed
		}
	}
	if seen.deleted {
		p.removed = seen.at
		p.raiseOutcome(drainer.Removed)
	} else {
		p.seen = seen.at
	}
}

// wentUnseen reports a pod that was deleted without being seen to leave and to end, unless it has died.
func (p *pod) wentUnseen(at time.Time) bool {
	if p.removed.IsZero() || p.finishedBefore {
		return false
	}
	if p.foundEnded || p.mayHaveServedAgain() || (p.account.machine.rebooted && p.Gone.IsZero() && p.interrupted.IsZero()) {
		return true
	}
	t := p.timeline(at)
	// A Job's pod ends by itself, and is deleted only afterwards.
	return t.Gone.IsZero() || (t.Withdrawn.IsZero() && t.Fate != v1alpha1.Died && p.workload.Kind != "Job")
}

// mayHaveServedAgain reports a pod that has been through a reboot, and was not seen Ready after it.
func (p *pod) mayHaveServedAgain() bool {
	return !p.interrupted.IsZero() && !slices.ContainsFunc(p.spans, func(s *span) bool { return s.afterReboot })
}

// recall takes the changes of a pod that has been deleted.
func (p *pod) recall(changes []sighting) {
	last := changes[len(changes)-1]
	seen, removed := p.seen, cmp.Or(p.removed, last.at)
	if p.Gone.IsZero() && !p.finishedBefore {
		p.Fate = "" // it was a guess
	}
	p.seen = time.Time{}
	for _, change := range changes {
		p.note(change)
	}
	p.seen, p.removed, p.foundEnded, p.recalled = seen, removed, false, true
	if p.Fate == "" && cluster.IsTerminating(last.Pod) {
		p.unconfirmed = true
	}
}

// usedUpItsGrace tells kubelet's SIGKILL from one that a container gave its own process. A pod that
// kubelet stops for a shutdown is not deleted, and does not show its grace period.
func (p *pod) usedUpItsGrace(seen sighting) bool {
	if p.Withdrawn.IsZero() {
		return seen.disruption() != "" || cluster.IsTerminating(seen.Pod)
	}
	return seen.onFailed || !p.Gone.Before(p.graceEnds().Add(-2*time.Second))
}

func (p *pod) graceEnds() time.Time {
	return p.Withdrawn.Add(time.Duration(p.GraceSeconds) * time.Second)
}

// noteHistory takes what only the drainer knows: why the pod waited, and when it was asked to go.
func (p *pod) noteHistory(h drainer.History) {
	p.raiseOutcome(h.Outcome)
	p.refused = p.refused || h.Waited == plan.Retrying // it may have come before the account knew of the pod
	p.Waited, p.Budget = cmp.Or(string(h.Waited), p.Waited), cmp.Or(h.Budget, p.Budget)
	if h.Outcome == drainer.Bypassed {
		p.Budget = h.Budget // a budget that held it earlier may have let go
	}
	if p.Asked.IsZero() || !h.Asked.IsZero() {
		p.Detail = cmp.Or(h.Detail, p.Detail)
	}
	if !h.Detached.IsZero() {
		p.Detached = cmp.Or(p.Detached, local(h.Detached))
	}
	p.Asked, p.GraceSeconds = cmp.Or(p.Asked, local(h.Asked)), cmp.Or(p.GraceSeconds, h.Grace)
}

// timeline is the pod as a Termination shows it.
func (p *pod) timeline(at time.Time) v1alpha1.Pod {
	t := p.Pod
	t.Ready, t.Detail, t.Budget = false, shorten(t.Detail), shorten(t.Budget)
	for _, s := range p.spans {
		until, _ := s.end()
		t.Ready = t.Ready || until.IsZero()
		t.Replaced, t.ServingBefore = cmp.Or(t.Replaced, s.replaced), cmp.Or(t.ServingBefore, s.serving)
	}
	if all := p.vacancies(); len(all) > 0 {
		t.Missing = all[len(all)-1].missing
	}
	// A pod that runs again after a reboot has died all the same, however it ends in its second life.
	// And one that an earlier drainer wrote as dead follows the best estimate of the machine's end.
	if m := p.account.machine; !m.gone.IsZero() && ((m.rebooted && !p.interrupted.IsZero()) || t.Fate == v1alpha1.Died) {
		t.Fate, t.Gone = v1alpha1.Died, m.gone
	}
	if t.Fate == "" && !p.outlasted {
		t.Fate, t.Gone = p.presumedFate(at)
	}
	return t
}

// vacancies are the spans whose ends cost the workload a replica, but for what an earlier drainer has counted in
// full. There are two for a pod that died in a reboot, ran again and was then evicted.
func (p *pod) vacancies() []*span {
	return slices.DeleteFunc(slices.Clone(p.spans), func(s *span) bool {
		counted := !p.Missing.End.IsZero() && (!s.afterReboot || s.missing.Start.Before(p.Missing.End))
		return s.missing.Start.IsZero() || counted
	})
}

// catchUp is how far the watch of pods may be behind that of Nodes, after both were interrupted.
const catchUp = 5 * time.Second

// presumedFate is for a pod whose kubelet was not seen to report its end.
func (p *pod) presumedFate(at time.Time) (v1alpha1.Fate, time.Time) {
	m := p.account.machine
	// A pod that is found gone may have stopped in good time, unless it was still there after the machine.
	outlived := p.removed.IsZero() || p.seen.After(m.gone.Add(halfSecond)) || p.removed.Sub(m.learned) > catchUp ||
		(p.unconfirmed && p.removed.Sub(m.learned) > -catchUp)
	// One that is evicted only afterwards has been counted as dead already, and must not be counted again.
	wasStopping := !p.Withdrawn.IsZero() && !p.Withdrawn.After(m.learned) && !p.writtenDead
	switch {
	case !m.gone.IsZero() && wasStopping && p.removed.IsZero() && at.Sub(m.learned) < catchUp:
		return "", time.Time{} // the news that it has stopped may be on its way
	case !m.gone.IsZero() && outlived && !p.created.After(m.gone):
		return v1alpha1.Died, m.gone
	case p.removed.IsZero():
		return "", time.Time{}
	case !p.Withdrawn.IsZero() && !p.unconfirmed && p.removed.Before(p.graceEnds()) && (m.gone.IsZero() || p.removed.Add(catchUp).Before(m.gone)):
		return v1alpha1.Stopped, time.Time{}
	}
	return v1alpha1.Unknown, time.Time{}
}

// isBystander reports a pod that another tool's drain has left alone.
func (p *pod) isBystander(t v1alpha1.Pod) bool {
	return p.account.isGuarded() && !p.asked && !p.wasEvictedOrBypassed() && t.Fate != v1alpha1.Died
}

// isPending reports that the pod's story goes on.
func (p *pod) isPending(t v1alpha1.Pod, at time.Time) bool {
	a := p.account
	if p.outlasted {
		return false
	}
	if !t.Missing.Start.IsZero() && t.Missing.End.IsZero() {
		return true
	}
	if m := a.machine; t.Fate == v1alpha1.Died && m.rebooted && p.removed.IsZero() && p.interrupted.IsZero() && p.seen.Before(m.gone.Add(time.Second)) {
		return at.Sub(m.learned) < recallFor // its kubelet has yet to be heard on it
	}
	if t.Fate != "" {
		// Its controller may be about to make the pod that shows that it wants one.
		return p.workload.HasSiblings() && !hasSpec(p.workload) && t.Missing.Start.IsZero() && at.Before(cmp.Or(t.Gone, p.removed).Add(successorWait))
	}
	if !t.Withdrawn.IsZero() {
		return at.Before(p.graceEnds().Add(followFor))
	}
	if a.spec.Notice.Kind == string(record.Manual) && a.hasReached(record.Drained) {
		return false // its machine is not going, and may stay cordoned for good
	}
	return a.machine.gone.IsZero() && (a.ended.IsZero() || p.mayBeDrainedAt(at))
}

// mayBeDrainedAt allows for an eviction that a webhook holds up until long after the drain has been called off.
func (p *pod) mayBeDrainedAt(at time.Time) bool {
	a := p.account
	return a.wasUnderWayAt(at) || (p.evicting && at.After(a.ended) && at.Before(a.ended.Add(plan.LongestRequest)))
}

// successorWait is how long after a pod's end an operator is given to make the next.
const successorWait = 5 * time.Second
