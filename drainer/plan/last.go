package plan

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/lastcall/lastcall/drainer/cluster"
)

// A pod that asks to stop last, such as a log shipper, is evicted when the others have gone. Time is set
// aside for that by ending the others' waiting sooner. Their grace periods are never shortened for it.

// findLastPods notes which pods stop last, and how long they need. Once the host is shutting down, kubelet's order applies.
func (p *planner) findLastPods() {
	if p.Drain.IsAnothers() || !p.canProtect() {
		return
	}
	// Such a machine may stay for weeks, or for good, and needs its DaemonSets meanwhile.
	machineStays := p.Drain.CanWait && !p.Drain.Held
	p.Drain.last = map[types.UID]bool{}
	for _, pod := range p.pods {
		if !cluster.IsFinished(pod) && p.Cluster.AsksToStopLast(pod) && (!machineStays || !cluster.BelongsToNode(pod)) {
			p.Drain.last[pod.UID] = true
			p.Drain.setAside = max(p.Drain.setAside, p.Drain.timeToStop(pod))
		}
	}
}

// timeToStop is how long before the margin a pod's last call is. Whatever any pod asks for, half of the
// drain goes to waiting for a better moment, and a quarter at most is set aside for those that stop last.
func (d Drain) timeToStop(pod *corev1.Pod) time.Duration {
	whole := max(d.Deadline.Sub(d.Start), 0)
	if d.last[pod.UID] {
		return min(cluster.OwnGrace(pod), whole/4)
	}
	return min(cluster.OwnGrace(pod)+d.setAside, whole/2)
}

// waitsForOthers reports a pod that stops last, and whose turn has not come. It may also serve what load balancers still send.
func (p *planner) waitsForOthers(pod *corev1.Pod) bool {
	return p.Drain.last[pod.UID] && p.Now.Before(p.lastCall(pod)) && (p.earlierPodsRemain || (p.Drain.Held && p.awaitsBalancers()))
}

func (p *planner) stopLast(pod *corev1.Pod) (Step, bool) {
	if !p.waitsForOthers(pod) {
		return skip()
	}
	step := p.newStep(pod, Wait, StopsLast)
	if !p.Drain.Excluded.IsZero() {
		step.wake = p.Drain.Excluded.Add(p.Rules.LoadBalancerDelay)
	}
	return step, true
}

// stopsDaemonPod is false for a pod that came after the others had gone. A DaemonSet that tolerates every taint
// answers each eviction with such a pod, and nothing short of changing the DaemonSet can prevent that.
func (p *planner) stopsDaemonPod(pod *corev1.Pod) bool {
	if !p.Drain.last[pod.UID] {
		return false
	}
	// After a restart, only its age tells the first pod from its successor.
	found := p.Progress.Listed.IsZero() || p.Progress.Found[pod.UID]
	first := found && !pod.CreationTimestamp.After(p.Drain.Start)
	return first || p.Progress.Outlasted[pod.UID] || p.waitsForOthers(pod) || cluster.IsTerminating(pod)
}

// stopDaemonPodLast keeps a DaemonSet's pod from the rules that follow. Its siblings do not stand in for it, and it needs no room.
func (p *planner) stopDaemonPodLast(pod *corev1.Pod) (Step, bool) {
	if !cluster.BelongsToNode(pod) {
		return skip()
	}
	if step, waits := p.stopLast(pod); waits {
		return step, true
	}
	if step, held := p.awaitBudget(pod); held {
		return step, true
	}
	step := p.newStep(pod, Evict, StopsLast)
	step.OverBudget, step.departure = p.isOverBudget(pod), Departure{}
	return step, true
}

// onlyLastPodsRemain reports a node that counts as empty to load balancers, since the pods that are left wait for those.
func (p *planner) onlyLastPodsRemain(steps []Step) bool {
	return p.Drain.Held && !slices.ContainsFunc(steps, func(step Step) bool { return step.Action != Leave && step.Reason != StopsLast })
}

// releaseAt is when a drain that has nothing else to wait for lets the machine go.
func (p *planner) releaseAt() time.Time {
	return Earliest(p.Progress.Ended, p.Now).Add(ptr.Deref(p.Drain.ReleaseDelay, p.Rules.ReleaseDelay))
}

// NotePlan keeps what the next plans need to know of this one.
func (p *Progress) NotePlan(made Plan, now time.Time) {
	p.Ended = Earliest(p.Ended, now)
	if made.Awaits != AwaitsNothing && made.Awaits != AwaitsReleaseDelay {
		p.Ended = time.Time{}
	}
	for _, step := range made.Steps {
		if step.Reason != StopsLast {
			continue
		}
		if p.Outlasted == nil {
			p.Outlasted = map[types.UID]bool{}
		}
		p.Outlasted[step.Pod.UID] = true
	}
}
