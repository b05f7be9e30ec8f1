package plan

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lastcall/lastcall/drainer/cluster"
	"github.com/lastcall/lastcall/drainer/room"
)

// rule gives the step for a pod, or reports that it does not apply.
type rule struct {
	name   string
	decide func(*planner, *corev1.Pod) (step Step, applies bool)
}

// rules are tried in order, and the first that applies decides. A test holds docs/drain.md to this list.
var rules = []rule{
	{"Leave the node's own pods", (*planner).leaveNodesOwnPods},
	{"Do not wait for a dead kubelet", (*planner).leaveWithoutKubelet},
	{"Let a stopping pod stop", (*planner).awaitStop},
	{"Wait for the answer", (*planner).awaitAnswer},
	{"Leave bare pods through a reboot", (*planner).leaveBarePodsForReboot},
	{"Do not chase pods that come back", (*planner).leaveReturningPods},
	{"Stop Lastcall's own pod last", (*planner).leaveOwnPod},
	{"End unwanted detached pods", (*planner).endUnwantedPods},
	{"Stop storage last", (*planner).stopStorageLast},
	{"Stop every pod at last call", (*planner).stopAtLastCall},
	{"Evict finished pods", (*planner).evictFinishedPods},
	{"Read the cluster first", (*planner).awaitLists},
	{"Stop a DaemonSet's pod last, if it asks", (*planner).stopDaemonPodLast},
	{"Wait for the cordon", (*planner).awaitCordon},
	{"Let a pod recover", (*planner).awaitRecovery},
	{"Keep a StatefulSet's orphan", (*planner).keepOrphan},
	{"Keep working, if it asks", (*planner).keepWorking},
	{"Let a pod finish its work", (*planner).honourDoNotDisrupt},
	{"Give back a pod whose replacement is refused", (*planner).giveBack},
	{"Wait for the replacement", (*planner).awaitReplacement},
	{"Without room, replace first", (*planner).replaceWithoutRoom},
	{"Replace first, if it asks", (*planner).replaceByChoice},
	{"Keep capacity", (*planner).keepCapacity},
	{"Keep one serving", (*planner).keepServing},
	{"Stop critical pods last", (*planner).stopCriticalLast},
	{"With time to spare, replace first", (*planner).replaceWithTimeToSpare},
	{"Wait for room", (*planner).awaitRoom},
	{"Move one replica at a time", (*planner).moveOneAtATime},
	{"Leave the budget to a pod with less time", (*planner).leaveBudget},
	{"Replace a held pod first", (*planner).replaceHeldPod},
	{"Stop last, if it asks", (*planner).stopLast},
	{"Wait for the budget", (*planner).awaitBudget},
	{"Evict", (*planner).evictFreePod},
}

// step decides about one pod.
func (p *planner) step(pod *corev1.Pod) Step {
	var step Step
	for _, rule := range rules {
		decided, applies := rule.decide(p, pod)
		if applies {
			step = decided
			break
		}
	}
	step.Priority = p.priority(step)
	if p.repeats(step) {
		step = p.awaitRetry(step)
	}
	if end, applies := p.endWithoutKubelet(pod); applies && end.After(p.Now) {
		step.wake = Earliest(step.wake, end)
	}
	step.PlaceholderRefused = p.Progress.Placeholders.Refusals[pod.UID]
	step.Trouble = p.isTrouble(step)
	return step
}

// newStep fills in what every step says of its pod.
func (p *planner) newStep(pod *corev1.Pod, action Action, reason Reason) Step {
	step := Step{Pod: pod, Action: action, Reason: reason, Request: p.request(pod)}
	if step.IsRequest() {
		step.Deployment, step.Budgets = p.Cluster.DeploymentFor(pod), p.Cluster.Budgets(pod)
	}
	if action == Replace {
		step.serving, step.hides = p.servingBefore(pod), p.hidesFromKarpenter(pod)
	}
	if action == Evict && p.Drain.CanWait {
		step.departure.Placed = p.placedPods(cluster.WorkloadOf(pod))
		_, step.departure.HadSpec = p.replicasOf(cluster.WorkloadOf(pod))
	}
	switch action {
	case Evict, Delete:
		step.Grace = p.Rules.Grace(pod, p.Drain, p.Now)
	case Wait, Keep, Replace:
		step.Until = p.lastCall(pod)
	}
	return step
}

// skip is what a rule returns for a pod that it does not apply to.
func skip() (Step, bool) { return Step{}, false }

func (p *planner) lastCall(pod *corev1.Pod) time.Time { return p.Rules.LastCall(pod, p.Drain) }

// canProtect reports whether a pod gains anything by staying. It does not if kubelet is about
// to stop it, or if its node is cut off.
func (p *planner) canProtect() bool { return !p.Drain.Stopping && !cluster.IsUnreachable(p.Node) }

// isTrouble reports a step that the pod's owner should hear of.
func (p *planner) isTrouble(step Step) bool {
	switch step.Reason {
	case WouldBypass, KeepsBudget, MaySurvive, KeepsReturning, NodeNotReady:
		return true
	case NoRoom:
		// Waiting for a machine is the usual thing, and worth a warning only with the scheduler's words.
		return step.Action == Wait && step.Room != room.Superseded && (!step.MachineAsked || step.Unscheduled != nil)
	case Retrying:
		return step.Request.Result == Denied
	case NodesOwn, Stopping, Asking, Loading, Unwanted:
		return false
	}
	refused := step.PlaceholderRefused != "" || step.Obstacle.Kind == ReplacementRefused || cluster.MarkOf(step.Pod).Refused != ""
	return step.Action == Delete || refused || p.waitsForScheduler(step.Pod)
}
