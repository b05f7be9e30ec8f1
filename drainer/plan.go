package drainer

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// loadingLimit is how long evictions wait for the rest of the cluster to be read.
	loadingLimit = 10 * time.Second
	// comebacks is how often a workload's pods may return to the cordoned node before
	// they are left there.
	comebacks = 2
)

// Plan decides what to do about each pod on the node at this moment. It changes nothing.
func (r Rules) Plan(c *Cluster, node *corev1.Node, d Drain, now time.Time) Plan {
	return r.plan(c, node, d, knowledge{}, now)
}

// knowledge is what only a running Drainer can add to a snapshot. Its zero value is a
// complete snapshot and no history.
type knowledge struct {
	live    bool // the snapshot is fed by watches
	noPods  bool // the node's own pods have not been listed yet
	loading bool // some other list is on its way
	partial bool // some list is missing, for now or for good
	// listed is when the node's pods became known, and dated when the deadline did. After a
	// restart or an outage, both are long after the drain's start.
	listed, dated time.Time
	// returned holds, for each workload, when its late arrivals were evicted.
	returned map[Workload][]time.Time
}

// planner is one evaluation of the rules.
type planner struct {
	Rules
	Drain
	knowledge
	cluster   *Cluster
	node      *corev1.Node
	pods      []*corev1.Pod
	residents map[Workload][]*corev1.Pod
	now       time.Time

	// ordinary says that a pod which is not critical still has to go.
	ordinary  bool
	workloads map[Workload]*workload
	ledgers   map[types.UID]*ledger
}

func (r Rules) plan(c *Cluster, node *corev1.Node, d Drain, k knowledge, now time.Time) Plan {
	p := &planner{
		Rules: r, Drain: d, knowledge: k, cluster: c, node: node, now: now,
		pods:      slices.DeleteFunc(c.PodsOn(node.Name), c.gone),
		residents: map[Workload][]*corev1.Pod{},
		workloads: map[Workload]*workload{},
		ledgers:   map[types.UID]*ledger{},
	}
	p.Stopping = d.Stopping || shuttingDown(node)
	for _, pod := range p.pods {
		key := WorkloadOf(pod)
		p.residents[key] = append(p.residents[key], pod)
	}

	// Pods that stay anyway must not use up a budget, and critical pods need to know
	// whether others remain. So they are decided later.
	plan := Plan{Steps: make([]Step, len(p.pods))}
	turns := make([]int, len(p.pods))
	for i, pod := range p.pods {
		turns[i] = p.turn(pod)
	}
	for turn := range 4 {
		for i, pod := range p.pods {
			if turns[i] != turn {
				continue
			}
			step := p.step(pod)
			step.Pod, step.Trouble = pod, p.troubled(pod, step)
			p.lead(&step)
			plan.Steps[i] = step
			p.ordinary = p.ordinary || (!Critical(pod) && step.Action != Leave)
			plan.wakeAt(step.Until, now)
			plan.wakeAt(step.wake, now)
		}
	}
	p.finish(&plan)
	return plan
}

func (p *planner) turn(pod *corev1.Pod) int {
	turn := 0
	if Critical(pod) {
		turn += 2
	}
	if p.cluster.serving(pod) && !BelongsToNode(pod) && p.workload(pod).stays(pod) {
		turn++
	}
	return turn
}

func (p *planner) troubled(pod *corev1.Pod, step Step) bool {
	switch step.Reason {
	case WouldBypass, MaySurvive, KeepsComing:
		return true
	case Retrying:
		return p.cluster.attemptOn(pod.UID).result == denied
	case NodesOwn, Stopping, Asking, Loading:
		return false
	}
	w, givingBack := p.workload(pod), step.Action == Keep && markOf(pod).detached()
	return step.Action == Delete || givingBack || markOf(pod).Refused != "" || ((marked(pod) || w.stays(pod)) && w.stuck != "")
}

func (plan *Plan) wakeAt(t, now time.Time) {
	if t.After(now) {
		plan.Wake = earliest(plan.Wake, t)
	}
}

// gone also counts a pod that has stopped and that only a finalizer keeps in the API.
func (c *Cluster) gone(pod *corev1.Pod) bool {
	return c.attemptOn(pod.UID).result == vanished || (terminating(pod) && finished(pod) && len(pod.Finalizers) > 0)
}

// step is the drain's rules for one pod, in order.
func (p *planner) step(pod *corev1.Pod) Step {
	last := p.cluster.attemptOn(pod.UID)
	lastCall := p.LastCall(pod, p.Drain)
	switch {
	case BelongsToNode(pod):
		return Step{Action: Leave, Reason: NodesOwn, Detail: "it belongs to the node, so kubelet stops it"}
	case terminating(pod):
		return Step{Action: Wait, Reason: Stopping, Detail: "it is stopping"}
	case last.result == pending:
		return Step{Action: Wait, Reason: Asking, Detail: "waiting for the API server"}
	case last.removing() && p.now.Before(last.doubtAt(lastCall)):
		return Step{Action: Wait, Reason: Asking, Detail: "waiting to see it stop", wake: last.doubtAt(lastCall)}
	case p.Returns && WorkloadOf(pod) == Workload{} && !finished(pod):
		return Step{Action: Leave, Reason: MaySurvive, Detail: "nothing would recreate it, and the machine comes back"}
	case p.keepsReturning(pod):
		return Step{Action: Leave, Reason: KeepsComing, Detail: "its replacements keep landing on this node despite the cordon"}
	case nameOf(pod) == p.Spare && p.now.Before(lastCall):
		return Step{Action: Leave, Reason: GoesLast, Detail: "it runs this drain", wake: lastCall}
	case !p.now.Before(lastCall):
		return p.atLastCall(pod, last, lastCall)
	}

	step, held := p.held(pod, lastCall)
	if !held {
		step = p.withinBudget(pod, last, lastCall)
	}
	return p.paced(pod, step, last, lastCall)
}

// held applies the rules that keep a pod whatever its budget says.
func (p *planner) held(pod *corev1.Pod, lastCall time.Time) (Step, bool) {
	if finished(pod) {
		return Step{}, false
	}
	giveUp := p.giveUp(lastCall)
	if until := p.loadedBy(pod, giveUp); p.loading && p.now.Before(until) {
		return Step{Action: Wait, Reason: Loading, Detail: "reading the cluster", Until: until}, true
	}
	if !p.node.Spec.Unschedulable && arrivedLate(pod, p.Drain) {
		return Step{Action: Wait, Reason: KeepsComing, Detail: "the node is not cordoned yet, so it would only come back", Until: lastCall}, true
	}
	if back := p.returned[WorkloadOf(pod)]; len(back) >= comebacks && madeSince(pod, p.Start) {
		// Its successor must be made in a later second, to be told from one that was on its way.
		if until := back[comebacks-1].Add(time.Second); p.now.Before(until) {
			return Step{Action: Wait, Reason: Asking, Detail: "its turn is next", Until: lastCall, wake: until}, true
		}
	}
	if p.now.Before(giveUp) {
		if until := undisturbedUntil(pod, p.workLimit(pod, giveUp)); p.Patient && p.now.Before(until) {
			return Step{Action: Wait, Reason: DoNotDisrupt, Detail: "it asks not to be disrupted, and the cloud can wait", Until: until}, true
		}
		if step, ok := p.giveBack(pod, giveUp); ok {
			return step, true
		}
		if step, ok := p.awaitReplacement(pod, giveUp); ok {
			return step, true
		}
		if step, ok := p.keepServing(pod, giveUp); ok {
			return step, true
		}
		if step, ok := p.follow(pod, giveUp); ok {
			return step, true
		}
	}
	if Critical(pod) && p.ordinary && !p.workload(pod).servesElsewhere {
		return Step{Action: Wait, Reason: GoesLast, Detail: "it is critical and has no sibling elsewhere, so it outlives the ordinary pods", Until: lastCall}, true
	}
	return Step{}, false
}

// loadedBy is how long a pod waits for the cluster to be read. A marked pod is known to be
// needed, so it waits as long as it may.
func (p *planner) loadedBy(pod *corev1.Pod, giveUp time.Time) time.Time {
	if p.noPods || marked(pod) {
		return giveUp
	}
	return earliest(giveUp, p.listed.Add(loadingLimit))
}

// workLimit is how long a do-not-disrupt pod may keep working. If a sibling or a replacement
// has to be waited for afterwards, that gets half of the time.
func (p *planner) workLimit(pod *corev1.Pod, giveUp time.Time) time.Time {
	w := p.workload(pod)
	replaceable := p.ReplaceFirst && p.cluster.deployments[WorkloadOf(pod)] != nil
	last := p.KeepServing && w.first != nil && !w.servesElsewhere && (replaceable || len(w.all) > 1)
	if last || (replaceable && p.overBudget(pod)) {
		return p.Start.Add(giveUp.Sub(p.Start) / 2)
	}
	return giveUp
}

// giveUp is when waiting for siblings and replacements ends.
func (p *planner) giveUp(lastCall time.Time) time.Time {
	if p.Stopping {
		return p.now
	}
	return earliest(lastCall, p.Start.Add(p.MaxWait))
}

// paced holds back a request that would only repeat the last one.
func (p *planner) paced(pod *corev1.Pod, step Step, last *attempt, until time.Time) Step {
	if step.Action != last.action || last.result == blocked || !p.now.Before(last.retry) {
		return step
	}
	if marking := step.Action == Keep || step.Action == Replace; marking && pod.ResourceVersion != last.podVersion {
		return step
	}
	if last.result == accepted {
		return Step{Action: Wait, Reason: Asking, Detail: "waiting to see its mark", Until: until, wake: last.retry}
	}
	return Step{Action: Wait, Reason: Retrying, Detail: last.problem, Until: until, wake: last.retry}
}

func (p *planner) evict(pod *corev1.Pod, reason Reason, detail string) Step {
	return Step{Action: Evict, Reason: reason, Detail: detail, Grace: p.Grace(pod, p.Drain, p.now)}
}

// arrivedLate reports a controller's pod that was made after the drain began.
func arrivedLate(pod *corev1.Pod, d Drain) bool {
	return pod.CreationTimestamp.After(d.Start) && WorkloadOf(pod) != Workload{}
}

// madeSince errs towards yes, as creation times are whole seconds.
func madeSince(pod *corev1.Pod, t time.Time) bool {
	return !pod.CreationTimestamp.Time.Before(t.Truncate(time.Second))
}

// keepsReturning breaks the loop of evicting a pod that tolerates the cordon, or that
// names its node.
func (p *planner) keepsReturning(pod *corev1.Pod) bool {
	evictions := p.returned[WorkloadOf(pod)]
	// Creation times are whole seconds.
	return len(evictions) >= comebacks && pod.CreationTimestamp.After(evictions[comebacks-1])
}
