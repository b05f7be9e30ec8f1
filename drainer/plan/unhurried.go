package plan

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lastcall/lastcall/drainer/cluster"
	"github.com/lastcall/lastcall/drainer/room"
)

// These rules are for a drain that can wait. While its deadline is far away they protect every pod,
// and after that only a workload's last.

const (
	// recoveryWait is how long a pod or its node may be not Ready before that is taken to last.
	recoveryWait = time.Minute
	// successorLimit is how long an evicted pod's successor is waited for. Its operator may make none.
	successorLimit = 5 * time.Minute
)

// hasTimeToSpare reports a pod whose going would do harm, in a drain that need not do any.
func (p *planner) hasTimeToSpare(pod *corev1.Pod) bool {
	w := p.workload(pod)
	if !p.Drain.CanWait || p.Drain.Stopping || !w.hasSiblings || pod.Status.Phase != corev1.PodRunning {
		return false
	}
	if cluster.IsDetached(pod) && w.deployment != nil && p.hasAvailableReplacement(pod) {
		return false
	}
	last := p.mustStay(pod) || (w.first == nil && !w.servesElsewhere)
	return p.Drain.IsFarFromDeadline(p.Now) || (p.Rules.KeepServing && last)
}

func (p *planner) waitWithTimeToSpare(pod *corev1.Pod, reason Reason) Step {
	step := p.newStep(pod, Wait, reason)
	step.wake = p.Drain.Deadline.Add(-Near)
	return step
}

// awaitRecovery keeps a pod through a failed probe or a node's missed heartbeat. Over weeks, one is likely.
func (p *planner) awaitRecovery(pod *corev1.Pod) (Step, bool) {
	var since time.Time
	switch {
	case cluster.HasFailed(p.Node):
		since = cluster.ReadyCondition(p.Node).LastTransitionTime.Time
	case !cluster.IsReady(pod):
		since = cluster.Condition(pod, corev1.PodReady).LastTransitionTime.Time
	}
	if !p.Now.Before(since.Add(recoveryWait)) || !p.hasTimeToSpare(pod) {
		return skip()
	}
	step := p.newStep(pod, Wait, MayRecover)
	step.wake = since.Add(recoveryWait)
	return step, true
}

// keepOrphan keeps a pod that nothing would recreate now, and that its StatefulSet will adopt when it is back.
func (p *planner) keepOrphan(pod *corev1.Pod) (Step, bool) {
	keeps := p.Drain.IsFarFromDeadline(p.Now) && p.canProtect() && cluster.IsReady(pod) && cluster.IsOrphanOfStatefulSet(pod)
	return p.waitWithTimeToSpare(pod, Orphaned), keeps
}

// replaceWithTimeToSpare has every pod replaced first that can be. The scheduler is the best judge of room.
// A drain that has to wait for a machine has time to spare too, as a plain eviction would not end it any sooner.
func (p *planner) replaceWithTimeToSpare(pod *corev1.Pod) (Step, bool) {
	waitsAnyway := p.awaitsMachine && p.problem(pod) != room.Pinned && p.replacementCanAsk(pod) && p.Now.Before(p.waitLimit(pod))
	if (!p.hasTimeToSpare(pod) && !waitsAnyway) || !p.canReplaceFirst(pod) {
		return skip()
	}
	return p.newStep(pod, Replace, Replacing), true
}

// awaitRoomWithTimeToSpare keeps a pod that has nowhere to go, whether or not a machine has been asked for.
func (p *planner) awaitRoomWithTimeToSpare(pod *corev1.Pod) (Step, bool) {
	w, m, step := p.workload(pod), cluster.MarkOf(pod), p.waitWithTimeToSpare(pod, NoRoom)
	switch {
	case m.Refused != "":
		step.Obstacle, step.wake = Obstacle{Kind: ReplacementRefused, Name: m.Refused}, p.refusal(pod).until
	case w.unscheduled != nil && (!m.Detached() || !cluster.MayBlockReplacement(pod)):
		step.Unscheduled = w.unscheduled
	case p.awaitsSuccessor:
		// No survey counts a pod that is gone and not yet made again.
		step.Reason, step.wake = TakingTurns, p.Now.Add(time.Second)
	case p.Progress.RoomUnknown:
		p.roomAsked = true
		step.Reason = Loading
	default:
		p.roomAsked = true
		p.describeLack(&step)
		// With no placeholder, nothing would ever settle who gets contested room.
		return step, step.Room != room.Fits && (step.Room != room.Contested || step.MachineAsked)
	}
	return step, true
}

// lacksSuccessor reports a workload that has had a pod evicted, and has yet to have another placed.
func (p *planner) lacksSuccessor() bool {
	for w, departure := range p.Progress.Departed {
		if p.Now.Before(departure.At.Add(successorLimit)) && p.placedPods(w) < p.stillWanted(w, departure) {
			return true
		}
	}
	return false
}

// stillWanted is how many of the pods that a workload had it still wants. Its owner may have scaled it down, or deleted it.
func (p *planner) stillWanted(w cluster.Workload, departure Departure) int32 {
	if replicas, exists := p.replicasOf(w); exists || departure.HadSpec {
		return min(departure.Placed, replicas)
	}
	return departure.Placed
}

// replicasOf reads the spec of a Deployment or a StatefulSet.
func (p *planner) replicasOf(w cluster.Workload) (replicas int32, exists bool) {
	if deployment := p.Cluster.Deployment(w); deployment != nil {
		return cluster.Replicas(deployment.Spec.Replicas), true
	}
	if set := p.Cluster.StatefulSet(w); set != nil {
		return cluster.Replicas(set.Spec.Replicas), true
	}
	return 0, false
}

// placedPods counts a workload's pods that have a node, and have not been asked to go.
func (p *planner) placedPods(w cluster.Workload) (count int32) {
	set := p.Cluster.StatefulSet(w)
	for pod := range p.Cluster.Members(w) {
		if pod.Spec.NodeName != "" && !cluster.IsTerminating(pod) && !p.request(pod).WasRemoved() && !cluster.IsSurplus(pod, set) {
			count++
		}
	}
	return count
}

// moveOneAtATime lets a workload be short of one replica at most, while the deadline is far away.
func (p *planner) moveOneAtATime(pod *corev1.Pod) (Step, bool) {
	if !p.Drain.IsFarFromDeadline(p.Now) || !cluster.IsReady(pod) || !p.hasTimeToSpare(pod) || p.isOnlyReplica(pod) {
		return skip()
	}
	w, step := p.workload(pod), p.waitWithTimeToSpare(pod, TakingTurns)
	// Another node may have begun a moment ago, and not have seen this one's cordon.
	if settled := p.Progress.Cordoned.Add(siblingWait); p.Now.Before(settled) {
		step.wake = settled
		return step, true
	}
	goesBefore := func(other *corev1.Pod) bool {
		return p.stateOfNode(other) == cluster.NodeDrainedByLastcall && p.isServing(other) && p.staysLonger(pod, other)
	}
	return step, w.evicting || !p.isWhole(w) || slices.ContainsFunc(w.elsewhere, goesBefore)
}

// isWhole reports a workload that has all of its replicas available.
func (p *planner) isWhole(w *workload) bool {
	wanted, available := int32(len(w.all)), int32(0)
	if w.deployment != nil {
		wanted = cluster.Replicas(w.deployment.Spec.Replicas)
	} else if w.statefulSet != nil {
		wanted = cluster.Replicas(w.statefulSet.Spec.Replicas)
	}
	for _, pod := range w.all {
		if p.isAvailableIn(w)(pod) && !cluster.IsSurplus(pod, w.statefulSet) {
			available++
		}
	}
	return available >= wanted
}
