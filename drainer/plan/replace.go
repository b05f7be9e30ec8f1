package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/lastcall/lastcall/drainer/cluster"
)

// These rules are about a detached pod: one that was taken from its ReplicaSet so that its
// replacement starts while it still runs.

// awaitReplacement holds a detached pod while its Deployment is short of available pods. The
// budget is no guide here, since it may already allow the eviction.
func (p *planner) awaitReplacement(pod *corev1.Pod) (Step, bool) {
	if !cluster.IsDetached(pod) || !p.canProtect() || !cluster.IsReady(pod) {
		return skip()
	}
	w := p.workload(pod)
	if w.deployment == nil || p.hasAvailableReplacement(pod) {
		return skip()
	}
	// A sibling that has just gone may have made way. Neither the scheduler nor the survey shows that at once.
	settled := p.Progress.Stops[cluster.WorkloadOf(pod)].Gone.Add(siblingWait)
	if w.unscheduled != nil && cluster.MayBlockReplacement(pod) && !p.mustStay(pod) && !p.siblingMakesWay(w) && !p.Now.Before(settled) {
		// It may be the pod itself that leaves no room, so it is moved as one that cannot be replaced first.
		return skip()
	}
	step := p.newStep(pod, Wait, Replacing)
	if p.hidesFromKarpenter(pod) && !p.request(pod).MarkDenied {
		// The guard has detached it, as Karpenter heard of the notice first.
		step.Action, step.hides = Keep, true
	}
	step.Unscheduled, step.Until, step.wake = w.unscheduled, p.waitLimit(pod), settled
	return step, p.Now.Before(step.Until)
}

// siblingMakesWay reports that another detached pod will go, which may be all that the next replacement needs. That one
// is stopping or has been asked to, or has its replacement, or will have once a new pod has started.
func (p *planner) siblingMakesWay(w *workload) bool {
	var next *corev1.Pod
	for _, pod := range w.all {
		switch {
		case pod.Spec.NodeName == "":
		case cluster.IsTerminating(pod):
			// The scheduler tries again only once it is gone.
			if !cluster.HasHash(pod) && pod.DeletionTimestamp.After(p.Now) {
				return true
			}
		case cluster.HasHash(pod):
			if p.stateOfNode(pod) == cluster.NodeStays && cluster.CreatedSince(pod, p.Drain.Start) && !p.isAvailable(w, pod) {
				return true
			}
		case p.request(pod).Removes():
			return true
		case next == nil || p.staysLonger(next, pod):
			next = pod
		}
	}
	return next != nil && p.hasAvailableReplacement(next)
}

// hidesFromKarpenter reports a pod for which Karpenter should buy no room once it is detached. Karpenter does not evict
// such a pod either, so it is only for one that Lastcall will soon evict itself. A pod that may be in its replacement's
// way stays in sight, so that Karpenter plans for the cluster without it.
func (p *planner) hidesFromKarpenter(pod *corev1.Pod) bool {
	evictsSoon := !p.Drain.IsAnothers() && !p.Drain.CanWait
	return evictsSoon && p.Node.Labels[cluster.KarpenterPoolLabel] != "" && cluster.CanHideFromKarpenter(pod) && !cluster.MayBlockReplacement(pod)
}

// servingBefore counts the pods of a Deployment that serve, or did until they were told to stop just now.
// That may count a pod and its replacement, so it is never more than the replicas that are not broken.
func (p *planner) servingBefore(pod *corev1.Pod) (count int32) {
	w := p.workload(pod)
	if w.deployment == nil {
		return 0
	}
	sound := cluster.Replicas(w.deployment.Spec.Replicas)
	for _, other := range w.all {
		if p.isBrokenReplica(other) {
			sound--
		}
		stopping := cluster.IsTerminating(other) && other.DeletionTimestamp.After(p.Now)
		if (cluster.IsReady(other) || stopping) && p.stateOfNode(other) != cluster.NodeFailed {
			count++
		}
	}
	return min(count, max(sound, 1))
}

// isBrokenReplica reports a pod that its ReplicaSet counts, and that will not serve: its node has
// failed, or it is from before this drain and has had time to start.
func (p *planner) isBrokenReplica(pod *corev1.Pod) bool {
	if !cluster.HasHash(pod) || cluster.IsTerminating(pod) {
		return false
	}
	hadTime := pod.Status.StartTime != nil && pod.Status.StartTime.Add(recoveryWait).Before(p.Drain.Start)
	return p.stateOfNode(pod) == cluster.NodeFailed || (hadTime && !cluster.IsReady(pod))
}

// hasAvailableReplacement asks for as many pods as served when this one was detached. One that was
// broken before, or on a dead node, is not one that this drain can wait for.
func (p *planner) hasAvailableReplacement(pod *corev1.Pod) bool {
	w := p.workload(pod)
	wanted := cluster.Replicas(w.deployment.Spec.Replicas)
	if serving := cluster.MarkOf(pod).Serving; serving > 0 {
		wanted = min(wanted, serving)
	}
	return p.othersThat(pod, p.isAvailableIn(w)) >= wanted
}

func (p *planner) isAvailableIn(w *workload) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool { return p.isAvailable(w, pod) && p.stateOfNode(pod) != cluster.NodeFailed }
}

// isReplaced reports that a Deployment has all its replicas without this detached pod, by some test.
func (p *planner) isReplaced(pod *corev1.Pod, counts func(*corev1.Pod) bool) bool {
	return p.othersThat(pod, counts) >= cluster.Replicas(p.workload(pod).deployment.Spec.Replicas)
}

// othersThat counts the pods that will be there after a detached one has gone, and that pass a test.
// Each replacement thus frees one detached pod, in an order that all nodes share.
func (p *planner) othersThat(pod *corev1.Pod, counts func(*corev1.Pod) bool) (count int32) {
	for _, other := range p.workload(pod).all {
		if other == pod || p.request(other).Removes() || !counts(other) {
			continue
		}
		// A pod on another draining node may have been detached a moment ago. With time to spare, it is taken to be.
		mayBeDetached := p.Drain.IsFarFromDeadline(p.Now) && other.Spec.NodeName != p.Node.Name && p.stateOfNode(other) == cluster.NodeDrainedByLastcall
		if (cluster.HasHash(other) && !mayBeDetached) || p.staysLonger(other, pod) {
			count++
		}
	}
	return count
}

// endUnwantedPods deletes a detached pod that its ReplicaSet would have deleted, because its
// Deployment was scaled down or removed. No budget has a say in that.
func (p *planner) endUnwantedPods(pod *corev1.Pod) (Step, bool) {
	m := cluster.MarkOf(pod)
	if !m.Detached() || p.Progress.Partial || cluster.IsFinished(pod) {
		return skip()
	}
	step := p.newStep(pod, Delete, Unwanted)
	w := p.workload(pod)
	switch {
	case w.deployment == nil && m.Rollout:
		// The Rollout may only be unreadable. If it is gone, the garbage collector ends the pod.
		return skip()
	case w.deployment == nil:
		// A ReplicaSet can outlive its Deployment, and then goes on with the replacement.
		return step, !slices.ContainsFunc(w.all, func(other *corev1.Pod) bool { return cluster.HasHash(other) && !cluster.IsTerminating(other) })
	case cluster.Replicas(w.deployment.Spec.Replicas) == 0:
		return step, true
	}
	return step, p.request(pod).Result == Blocked && p.isSurplus(pod)
}

// isSurplus reports a detached pod whose Deployment has been scaled down since, and has all its replicas without it.
func (p *planner) isSurplus(pod *corev1.Pod) bool {
	w := p.workload(pod)
	scaledDown := w.deployment != nil && cluster.Replicas(w.deployment.Spec.Replicas) < cluster.MarkOf(pod).Replicas
	return scaledDown && p.isReplaced(pod, p.isAvailableIn(w))
}
