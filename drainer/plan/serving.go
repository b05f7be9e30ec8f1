package plan

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lastcall/lastcall/drainer/cluster"
	"github.com/lastcall/lastcall/drainer/room"
)

// If all Ready pods of a workload are on draining nodes, one of them stays until a pod is
// available elsewhere. Each node's drain may run in another process, with its own lagging view,
// so they agree as follows:
//
//   - All pick the same pod to stay: see firstInLine. That pod never goes on the strength of
//     another draining node's pod, and it is marked.
//   - Each other node keeps its own best pod until it sees that mark. Without it, the first
//     node may have evicted its pod a moment ago, when it still took this node for healthy.

const (
	// LongestRequest is how long the executor lets a request run.
	LongestRequest = 35 * time.Second
	// siblingWait is how long a Deployment's last pod waits for a sibling to be on its way,
	// before it asks for a replacement of its own.
	siblingWait = 2 * time.Second
	// cordonedWait is how long a sibling on a node that is only cordoned must outlast this drain's
	// start before it is counted on. Had kubectl drain set that cordon, it would be gone by then.
	cordonedWait = 30 * time.Second
)

// mustStay reports the pod that this node has to keep for its workload to go on serving.
func (p *planner) mustStay(pod *corev1.Pod) bool {
	w := p.workload(pod)
	if w.servesElsewhere || w.firstHere != pod {
		return false
	}
	return w.first == pod || !p.isPromised(w.first, pod)
}

// isPromised reports that another node's pod is known to stay, so that this node's may go. Without a
// promise, its agent may be dead. But once this node has been cordoned for longer than any request
// takes, no eviction that counted on this node can still be on its way.
func (p *planner) isPromised(first, own *corev1.Pod) bool {
	if cordoned := p.Progress.Cordoned; !cordoned.IsZero() && !p.Now.Before(cordoned.Add(LongestRequest)) {
		return true
	}
	// A pod is kept or detached until a successor is available. This node's pod may be that very successor.
	m := cluster.MarkOf(first)
	return cluster.IsMarked(first) && m.Hash == "" && (m.Kept.IsZero() || p.workload(own).availableFrom(own).Before(m.Kept))
}

// mayBeCountedOn reports a pod that another drain could come to rely on while its eviction is on its way: once it has
// been marked, or become Ready. Such an eviction is made to fail. That is not done behind a budget, which the API
// server would spend all the same, or to a pod that keeps changing.
func (p *planner) mayBeCountedOn(pod *corev1.Pod) bool {
	since := p.request(pod).FailingSince
	keepsFailing := !since.IsZero() && !p.Now.Before(since.Add(failingFor))
	budgetsKnown := !p.Progress.Partial && len(p.Cluster.Budgets(pod)) == 0
	return p.Rules.KeepServing && p.canProtect() && len(p.workload(pod).elsewhere) > 0 && budgetsKnown && !keepsFailing
}

// keepServing holds one pod of a workload until it has an available sibling elsewhere.
func (p *planner) keepServing(pod *corev1.Pod) (Step, bool) {
	if !p.Rules.KeepServing || !p.canProtect() || !p.mustStay(pod) {
		return skip()
	}
	if p.isOnlyReplica(pod) && p.problem(pod) == room.Pinned && (p.Drain.IsAnothers() || p.Drain.Held) {
		return skip() // its successor can start nowhere else, and the cloud or another tool waits for the drain
	}
	if w := p.workload(pod); p.Drain.IsAnothers() && cluster.IsDetached(pod) && w.deployment != nil && p.hasAvailableReplacement(pod) && len(w.elsewhere) == 0 {
		return skip() // its replacement has come to this node, and nothing will bring another
	}
	step := p.lastServing(pod, Wait)
	if cluster.IsDetached(pod) {
		if p.workload(pod).servesOnCordoned && p.isSurplus(pod) {
			return p.awaitCordoned(step) // no replacement will come
		}
		return step, true
	}
	w, obstacle := p.workload(pod), p.obstacle(pod)
	if p.needsOwnReplacement(pod) {
		replace := p.lastServing(pod, Replace)
		if !obstacle.Exists() {
			return replace, true
		}
		if obstacle.Kind == DetachDenied {
			step.Retry = &replace
		}
	}
	if p.isOnlyReplica(pod) {
		// Its sibling can only come once it has gone, unless one is on its way or the obstacle passes.
		step.Obstacle, step.wake = obstacle, Earliest(step.wake, obstacle.until)
		hasSibling := slices.ContainsFunc(w.elsewhere, func(other *corev1.Pod) bool { return !cluster.IsTerminating(other) })
		return step, obstacle.passes || (hasSibling && !p.isTiedToSiblings(pod))
	}
	if w.servesOnCordoned && obstacle.Exists() {
		// Only an eviction brings such a workload to a node that is staying.
		var waits bool
		step, waits = p.awaitCordoned(step)
		if !waits {
			return skip()
		}
	}
	if p.needsMark(pod) {
		return p.lastServing(pod, Keep), true
	}
	return step, true
}

// awaitCordoned holds a pod until a sibling on a node that is only cordoned can be counted on.
func (p *planner) awaitCordoned(step Step) (Step, bool) {
	countedOn := p.Drain.Start.Add(cordonedWait)
	step.wake = Earliest(step.wake, countedOn)
	return step, p.Now.Before(countedOn)
}

func (p *planner) lastServing(pod *corev1.Pod, action Action) Step {
	w, step := p.workload(pod), p.newStep(pod, action, LastServing)
	step.Unscheduled = w.unscheduled
	if p.Now.Before(p.siblingDue()) {
		step.wake = p.siblingDue()
	} else if w.first != pod {
		step.wake = p.Progress.Cordoned.Add(LongestRequest)
	}
	return step
}

func (p *planner) siblingDue() time.Time {
	return Latest(p.Drain.Start, p.Progress.Listed).Add(siblingWait)
}

// needsOwnReplacement reports a pod that stays, and to which no other pod's going will bring a sibling.
func (p *planner) needsOwnReplacement(pod *corev1.Pod) bool {
	return p.isOnlyReplica(pod) || p.isOverBudget(pod) || (!p.Now.Before(p.siblingDue()) && !p.siblingOnItsWay(pod))
}

// siblingOnItsWay reports that this drain, or one beside it, has made the workload start a pod.
func (p *planner) siblingOnItsWay(pod *corev1.Pod) bool {
	return slices.ContainsFunc(p.workload(pod).all, func(other *corev1.Pod) bool {
		if cluster.IsTerminating(other) {
			return other.DeletionTimestamp.After(p.Now)
		}
		starting := cluster.CreatedSince(other, p.Drain.Start) || other.Spec.NodeName == "" || cluster.IsReady(other)
		return starting && p.stateOfNode(other) == cluster.NodeStays
	})
}

// needsMark reports a pod that stays, and that has yet to say so: to other nodes, or to a later
// process which cannot read how many replicas its workload has.
func (p *planner) needsMark(pod *corev1.Pod) bool {
	w := p.workload(pod)
	if w.first != pod || cluster.IsMarked(pod) {
		return false
	}
	leaving := func(other *corev1.Pod) bool {
		return other != pod && p.stateOfNode(other) == cluster.NodeDrainedByLastcall
	}
	return w.shared || (w.deployment == nil && w.statefulSet == nil && slices.ContainsFunc(w.all, leaving))
}
