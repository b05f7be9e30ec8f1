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
	here, elsewhere []*corev1.Pod
	// servesElsewhere says that it has a Ready pod on a node that is not draining.
	servesElsewhere bool
	// doomed are its Ready pods on nodes that Lastcall drains, best claim to stay first.
	doomed []*corev1.Pod
	node   string
}

func (p *planner) workload(pod *corev1.Pod) *workload {
	key := WorkloadOf(pod)
	if w := p.workloads[key]; w != nil {
		return w
	}
	w := &workload{node: p.node.Name}
	p.workloads[key] = w
	if key == (Workload{}) {
		return w
	}
	for _, member := range p.residents[key] {
		w.here = append(w.here, member)
		if p.cluster.serving(member) {
			w.doomed = append(w.doomed, member)
		}
	}
	for _, member := range p.cluster.members[key] {
		// This node's pods come from its own watch, which may be ahead or behind.
		if member.Spec.NodeName == p.node.Name {
			continue
		}
		w.elsewhere = append(w.elsewhere, member)
		switch node := p.cluster.nodes[member.Spec.NodeName]; {
		case !p.cluster.serving(member):
		case node != nil && drainedByUs(node):
			w.doomed = append(w.doomed, member)
		case node == nil || !DrainedByOthers(node):
			w.servesElsewhere = true
		}
	}
	// A Job's pods serve nobody, and do not stand in for each other.
	if key.Kind == "Job" {
		w.doomed = nil
	}
	// Every agent sorts alike, so all pick the same pod.
	slices.SortFunc(w.doomed, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(b.Labels[MarkLabel], a.Labels[MarkLabel]), cmp.Compare(a.UID, b.UID))
	})
	return w
}

// stays reports whether the pod is this node's last of a workload that serves nowhere
// else. Being first in line on another node is not enough to let it go: that node may
// have evicted the pod already, counting on this one. Its mark is the promise.
func (w *workload) stays(pod *corev1.Pod) bool {
	if w.servesElsewhere {
		return false
	}
	first := slices.IndexFunc(w.doomed, func(d *corev1.Pod) bool { return d.Spec.NodeName == w.node })
	return first >= 0 && w.doomed[first] == pod && (first == 0 || !marked(w.doomed[0]))
}

// keepServing holds one pod of a workload until it has a Ready sibling elsewhere.
func (p *planner) keepServing(pod *corev1.Pod, giveUp time.Time) (Step, bool) {
	w := p.workload(pod)
	if !p.KeepServing || !w.stays(pod) {
		return Step{}, false
	}
	step := Step{Action: Wait, Reason: LastServing, Detail: WorkloadOf(pod).String() + " has no Ready pod on another node" + w.stuck(), Until: giveUp}
	if agreed := p.Start.Add(agreeWithin); w.doomed[0] != pod && p.now.Before(agreed) {
		step.wake = agreed
		return step, true
	}

	// The mark also remembers that a pod had siblings, through the moment between one's
	// deletion and its replacement's creation. A Deployment says so itself.
	deployment := p.cluster.deployments[WorkloadOf(pod)]
	lone := len(w.here)+len(w.elsewhere) == 1 && !marked(pod)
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
		// Its sibling can only come once it has gone, unless a rollout is bringing one.
		step.Detail += ", and it cannot be replaced first: " + obstacle
		return step, slices.ContainsFunc(w.elsewhere, func(s *corev1.Pod) bool { return !terminating(s) && !finished(s) })
	}
	reliedOn := slices.ContainsFunc(w.doomed, func(d *corev1.Pod) bool { return d.Spec.NodeName != w.node })
	if (reliedOn || deployment == nil) && !marked(pod) && !p.cluster.attemptOn(pod.UID).unmarkable {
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
		return "there is no more time to wait for a sibling" + w.stuck()
	}
	return "it can have no sibling: " + p.obstacle(pod)
}

// stuck gives the scheduler's reason, if it cannot place one of the workload's pods.
func (w *workload) stuck() string {
	var first *corev1.Pod
	for _, pod := range w.elsewhere {
		if condition(pod, corev1.PodScheduled).Status == corev1.ConditionFalse && (first == nil || pod.Name < first.Name) {
			first = pod
		}
	}
	if first == nil {
		return ""
	}
	return "; there is no room for " + first.Name + ": " + condition(first, corev1.PodScheduled).Message
}
