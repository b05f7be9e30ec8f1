package drainer

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// A Deployment that serves only from draining nodes keeps its last pod until its first
// replacement is Ready. Controllers and the scheduler work in order, so a flood of evictions
// would put that replacement behind hundreds that are less urgent. One pod of each such
// Deployment therefore leads, and the rest follow once all the first replacements are made.

// headStart is the longest that they wait for that.
const headStart = time.Second

// stranded reports a pod of a Deployment that serves only from draining nodes.
func (p *planner) stranded(pod *corev1.Pod) bool {
	w := p.workload(pod)
	return p.KeepServing && w.first != nil && !w.servesElsewhere && p.cluster.deployments[WorkloadOf(pod)] != nil
}

// lead notes a request that works towards a stranded Deployment's first replacement.
func (p *planner) lead(step *Step) {
	if step.Action == Wait || step.Action == Leave || !p.stranded(step.Pod) {
		return
	}
	if w := p.workload(step.Pod); !w.succeeded {
		step.leads = true
		w.makingWay = w.makingWay || step.Action == Evict
	}
}

// follow holds a stranded Deployment's other pods.
func (p *planner) follow(pod *corev1.Pod, giveUp time.Time) (Step, bool) {
	until := earliest(giveUp, p.listed.Add(headStart))
	if !p.now.Before(until) || !p.stranded(pod) {
		return Step{}, false
	}
	w := p.workload(pod)
	held := w.makingWay
	if w.succeeded {
		held = len(p.cluster.leading) > 0
	}
	return Step{Action: Wait, Reason: Asking, Detail: "its turn is next", Until: giveUp, wake: until}, held
}

// endLead lets the other pods follow, if this workload was the last that they waited for.
func (d *Drainer) endLead(w Workload) {
	if !d.cluster.leading[w] {
		return
	}
	if delete(d.cluster.leading, w); len(d.cluster.leading) == 0 {
		d.wakeWaiting()
	}
}
