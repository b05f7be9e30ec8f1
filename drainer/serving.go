package drainer

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// agreeWithin is how long a node waits for another to mark the pod that stays, before
// it marks its own.
const agreeWithin = 2 * time.Second

// workload is where one workload's pods stand, as seen from the node being planned.
type workload struct {
	all, elsewhere []*corev1.Pod
	// servesElsewhere says that it has a Ready pod on a node that is not draining, and
	// livesElsewhere that it has a pod, Ready or not, that is neither here nor ending.
	servesElsewhere, livesElsewhere bool
	// Of its Ready pods on nodes that Lastcall drains, first has the best claim to stay, and
	// firstHere the best on this node. shared says that some are on other nodes.
	first, firstHere *corev1.Pod
	shared           bool
	// makingWay says that one of its pods has just been asked to go, and hasSuccessor that
	// one, Ready or not, is bound for no draining node.
	makingWay, hasSuccessor bool
	// stuck gives the scheduler's reason, if it cannot place one of the pods.
	stuck string
}

func (p *planner) workload(pod *corev1.Pod) *workload {
	key := WorkloadOf(pod)
	if w := p.workloads[key]; w != nil {
		return w
	}
	w := &workload{all: slices.Clone(p.residents[key])}
	p.workloads[key] = w
	// Neither bare pods nor a Job's stand in for each other.
	if key == (Workload{}) || key.Kind == "Job" {
		return w
	}
	for _, member := range w.all {
		if p.cluster.serving(member) {
			w.firstHere = firstInLine(w.firstHere, member)
		}
	}
	w.first = w.firstHere
	var homeless *corev1.Pod
	for _, member := range p.cluster.members[key] {
		// This node's pods come from its own watch, which may be ahead or behind.
		if member.Spec.NodeName == p.node.Name {
			continue
		}
		w.all = append(w.all, member)
		node, lives := p.cluster.nodes[member.Spec.NodeName], !terminating(member) && !finished(member)
		draining := p.cluster.expected[member.Spec.NodeName] || (node != nil && drainedByUs(node))
		w.livesElsewhere = w.livesElsewhere || lives
		w.hasSuccessor = w.hasSuccessor || (lives && !draining && (node == nil || !DrainedByOthers(node)))
		switch {
		case condition(member, corev1.PodScheduled).Status == corev1.ConditionFalse:
			homeless = firstInLine(homeless, member)
		case !p.cluster.serving(member):
		case draining:
			w.first, w.shared = firstInLine(w.first, member), true
		case node == nil || !DrainedByOthers(node):
			w.servesElsewhere = true
		}
	}
	w.makingWay = slices.ContainsFunc(w.all, p.makesWay)
	w.elsewhere = w.all[len(p.residents[key]):]
	if homeless != nil {
		w.stuck = "; there is no room for " + homeless.Name + ": " + condition(homeless, corev1.PodScheduled).Message
	}
	return w
}

// firstInLine is an order that every agent shares, so that all pick the same pod.
func firstInLine(best, pod *corev1.Pod) *corev1.Pod {
	if best == nil || cmp.Or(cmp.Compare(best.Labels[MarkLabel], pod.Labels[MarkLabel]), cmp.Compare(pod.UID, best.UID)) < 0 {
		return pod
	}
	return best
}

// stays reports whether the pod is this node's last of a workload that serves nowhere
// else. Being first in line on another node is not enough to let it go: that node may
// have evicted the pod already, counting on this one. Its mark is the promise.
func (w *workload) stays(pod *corev1.Pod) bool {
	return !w.servesElsewhere && w.firstHere == pod && (w.first == pod || !marked(w.first))
}

// keepServing holds one pod of a workload until it has a Ready sibling elsewhere.
func (p *planner) keepServing(pod *corev1.Pod, giveUp time.Time) (Step, bool) {
	w := p.workload(pod)
	if !p.KeepServing || !w.stays(pod) {
		return Step{}, false
	}
	step := Step{Action: Wait, Reason: LastServing, Detail: WorkloadOf(pod).String() + " has no Ready pod on another node" + w.stuck, Until: giveUp}
	if agreed := latest(p.Start, p.listed).Add(agreeWithin); w.first != pod && p.now.Before(agreed) {
		step.wake = agreed
		return step, true
	}

	// The mark also remembers that a pod had siblings, through the moment between one's
	// deletion and its replacement's creation. A Deployment says so itself.
	deployment := p.cluster.deployments[WorkloadOf(pod)]
	lone := len(w.all) == 1 && !marked(pod)
	if deployment != nil {
		lone = replicas(deployment) <= 1
	}
	if m := markOf(pod); m.detached() {
		return step, !goingAway(deployment)
	}
	obstacle := p.obstacle(pod)
	if (lone || p.overBudget(pod)) && obstacle == "" {
		step.Action = Replace
		return step, true
	}
	if lone {
		// Its sibling can only come once it has gone, unless one is on its way or the obstacle passes.
		step.Detail += ", and it cannot be replaced first: " + obstacle
		return step, w.livesElsewhere || obstacle == rollingOut || obstacle == uncordoned
	}
	if (w.shared || deployment == nil) && !marked(pod) && !p.cluster.attemptOn(pod.UID).unmarkable {
		step.Action = Keep
	}
	return step, true
}

// whyFree says why a pod may go, which is worth knowing when its workload stops serving.
func (p *planner) whyFree(pod *corev1.Pod, lastCall time.Time) string {
	w := p.workload(pod)
	switch {
	case !p.KeepServing || !w.stays(pod):
		return "nothing holds it"
	case p.Stopping:
		return "the host is shutting down, so it cannot wait for a sibling"
	case !p.now.Before(p.giveUp(lastCall)):
		return "there is no more time to wait for a sibling" + w.stuck
	}
	return "it can have no sibling: " + p.obstacle(pod)
}
