package plan

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/lastcall/lastcall/drainer/cluster"
)

// failingFor is how long a pod's evictions may fail before it is replaced first instead.
const failingFor = 2 * time.Second

// replaceHeldPod has a pod replaced first if its budget or a webhook keeps it from leaving.
func (p *planner) replaceHeldPod(pod *corev1.Pod) (Step, bool) {
	since := p.request(pod).FailingSince
	held, failing := p.isHeldByBudget(pod), !since.IsZero() && !p.Now.Before(since.Add(failingFor))
	if (!held && !failing) || !p.canReplaceFirst(pod) {
		return skip()
	}
	step := p.newStep(pod, Replace, Retrying)
	if held {
		step.Reason, step.OverBudget = Budgeted, true
	}
	return step, true
}

// clearlyLater is how long after a sibling's deadline a pod's last call must be, for it to let that sibling go first.
const clearlyLater = time.Minute

// leaveBudget keeps a pod from using up a budget that a sibling will need before this pod's successor is Ready.
// That sibling may be waiting for a machine, and would then be deleted past the budget.
func (p *planner) leaveBudget(pod *corev1.Pod) (Step, bool) {
	budgets := p.Cluster.Budgets(pod)
	if len(budgets) == 0 || !cluster.IsReady(pod) || cluster.IsDetached(pod) || !p.canProtect() || p.Drain.IsAnothers() || p.isOverBudget(pod) {
		return skip()
	}
	step, moved := p.newStep(pod, Wait, LeavesBudget), p.Now.Add(timeToMove(pod))
	spent := p.budgetUse(budgets[0], pod).evicted
	for _, sibling := range p.workload(pod).elsewhere {
		if p.stateOfNode(sibling) != cluster.NodeDrainedByLastcall || !p.isServing(sibling) || !slices.Contains(p.Cluster.Budgets(sibling), budgets[0]) {
			continue
		}
		deadline := cluster.DeadlineOf(p.nodeOf(sibling))
		lastCall := deadline.Add(-2*p.Rules.Margin - cluster.OwnGrace(sibling))
		if p.Now.Before(deadline) && lastCall.Before(moved) && deadline.Add(clearlyLater).Before(step.Until) {
			spent++
			step.wake = Earliest(step.wake, deadline)
		}
	}
	return step, !cluster.AllowsEviction(pod, budgets, spent)
}

// timeToMove is how long a pod's budget may stay spent. Its successor is given twice the time that
// the pod itself took to start, as it may have to pull its image.
func timeToMove(pod *corev1.Pod) (length time.Duration) {
	if started := pod.Status.StartTime; started != nil {
		length = 2 * max(cluster.ReadySince(pod).Sub(started.Time), 0)
	}
	if !cluster.IsSucceededAtOnce(pod) {
		length += cluster.OwnGrace(pod)
	}
	return length
}

// awaitBudget holds a pod whose budget has refused its eviction, until that budget opens. A pod that
// has not been asked for is not held, because the request is the signal on which some operators move it.
func (p *planner) awaitBudget(pod *corev1.Pod) (Step, bool) {
	if p.request(pod).Result != Blocked || !p.isHeldByBudget(pod) {
		return skip()
	}
	evict, _ := p.evictFreePod(pod)
	step := p.newStep(pod, Wait, Budgeted)
	step.Budgets, step.OverBudget, step.Retry = evict.Budgets, true, &evict
	if p.isLikeDeployments(pod) && !cluster.IsDetached(pod) {
		step.Obstacle = p.obstacle(pod)
	}
	return step, true
}

// evictFreePod says why a pod may go, which is worth knowing when its workload stops serving.
func (p *planner) evictFreePod(pod *corev1.Pod) (Step, bool) {
	step := p.newStep(pod, Evict, Free)
	step.OverBudget, step.IfUnchanged = p.isOverBudget(pod), p.mayBeCountedOn(pod)
	switch {
	case !p.Rules.KeepServing || !p.mustStay(pod) || cluster.IsUnreachable(p.Node):
	case p.Drain.Stopping:
		step.Reason = HostStopping
	case p.workload(pod).servesOnCordoned:
		step.Reason = ServesFromCordoned
	default:
		step.Reason, step.Obstacle = OnlyReplica, p.obstacle(pod)
	}
	return step, true
}

// isHeldByBudget reports a pod whose budget has refused it and not changed since, or would refuse it.
func (p *planner) isHeldByBudget(pod *corev1.Pod) bool {
	return (p.request(pod).Result == Blocked && !p.refusalIsOutdated(pod)) || p.isOverBudget(pod)
}

func (p *planner) isOverBudget(pod *corev1.Pod) bool {
	budgets := p.Cluster.Budgets(pod)
	return len(budgets) > 0 && !cluster.AllowsEviction(pod, budgets, p.budgetUse(budgets[0], pod).evicted)
}

func (p *planner) refusalIsOutdated(pod *corev1.Pod) bool {
	last := p.request(pod)
	return last.Result == Blocked && (VersionOf(p.Cluster.Budgets(pod)) != last.BudgetVersion || pod.ResourceVersion != last.PodVersion)
}

// budgetUse counts the pods that have left under one budget, or do in this plan, and that its status does not show yet.
type budgetUse struct {
	// deleted are those of the evicted that went without the budget being asked.
	evicted, deleted int32
}

func (p *planner) budgetUse(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) *budgetUse {
	if l := p.budgetUses[budget.UID]; l != nil {
		return l
	}
	l := &budgetUse{}
	for _, other := range slices.Concat(p.pods, p.workload(pod).elsewhere) {
		// Once the budget has changed, it may count this eviction itself.
		request := p.request(other)
		if request.Budget == budget.UID && request.Removes() && request.BudgetVersion == budget.ResourceVersion {
			l.evicted++
			if request.Action == Delete {
				l.deleted++
			}
		}
	}
	p.budgetUses[budget.UID] = l
	return l
}

// spendBudget counts an eviction against the pod's budget.
func (p *planner) spendBudget(step Step) {
	if len(step.Budgets) > 0 && cluster.IsReady(step.Pod) {
		p.budgetUse(step.Budgets[0], step.Pod).evicted++
	}
}

// spendOnDeletion counts a deletion against the pod's budget, and reports whether that would have allowed it.
func (p *planner) spendOnDeletion(step Step) (allowed bool) {
	if len(step.Budgets) == 0 || !cluster.IsReady(step.Pod) {
		return true
	}
	l := p.budgetUse(step.Budgets[0], step.Pod)
	allowed = cluster.AllowsEviction(step.Pod, step.Budgets, l.deleted)
	l.deleted++
	return allowed
}
