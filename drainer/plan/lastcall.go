package plan

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lastcall/lastcall/drainer/cluster"
)

func (p *planner) mayBypass(pod *corev1.Pod) bool {
	return !p.Drain.MachineReturns && !p.Drain.KeepBudgets && !p.forbidsBypass(pod)
}

// verdictDue is when the answer to a request that is on its way is no longer waited for.
func (p *planner) verdictDue(pod *corev1.Pod) time.Time {
	sent := p.request(pod).Sent
	if sent.IsZero() {
		sent = p.Now // it still waits for its turn
	}
	return Latest(p.lastCall(pod), sent.Add(max(p.Rules.Margin/2, time.Second)))
}

// stopAllowance allows for a pod that stops more slowly than its siblings did. It is small, because a budget
// outranks a grace period, and each second of it is one in which the successor could have become Ready.
const stopAllowance = 1.25

// bypassDue is when a budget stops holding a pod. That is at last call, unless the workload is on the move, so that the
// budget is likely to open, and its pods may need much less than their grace period. The pod then keeps
// the time that the slowest of them has taken to stop, times stopAllowance, and no less than the margin.
func (p *planner) bypassDue(pod *corev1.Pod) time.Time {
	lastCall, w := p.lastCall(pod), p.workload(pod)
	// A successor that preempts a placeholder is nominated, and has its node in a moment.
	stuck := w.unscheduled != nil && w.unscheduled.Status.NominatedNodeName == ""
	if stuck || !w.hasSiblings || !p.mayBypass(pod) || !p.canProtect() {
		return lastCall
	}
	margin := p.Rules.MarginFor(p.Drain)
	end := p.Drain.Deadline.Add(-margin - p.Drain.setAside)
	var due time.Time
	if stop := p.Progress.Stops[cluster.WorkloadOf(pod)]; stop.Gone.After(p.Drain.Start) {
		due = end.Add(-time.Duration(stopAllowance * float64(stop.Longest)))
	}
	// While a sibling is still stopping, the time that it has taken so far is all that is known. If its
	// successor has to wait for that, the budget is far from opening, and more time is kept.
	allowance := stopAllowance
	if !cluster.IsSucceededAtOnce(pod) {
		allowance = 2
	}
	for _, sibling := range w.all {
		if request := p.request(sibling); sibling != pod && request.Action == Evict && request.Removes() && !p.needsMachine(pod) {
			due = Earliest(due, request.Decided.Add(time.Duration(float64(end.Sub(request.Decided))/(1+allowance))))
		}
	}
	if due.IsZero() {
		return lastCall
	}
	return Latest(lastCall, Earliest(due, end.Add(-margin)))
}

// stopAtLastCall ends a pod's waiting. An eviction is asked for once more, so that a stale snapshot
// never leads to a bypass: only the API server's refusal does, or its silence.
func (p *planner) stopAtLastCall(pod *corev1.Pod) (Step, bool) {
	lastCall, last := p.lastCall(pod), p.request(pod)
	if p.Now.Before(lastCall) {
		return skip()
	}
	evict := p.newStep(pod, Evict, AtLastCall)
	evict.Unscheduled = p.workload(pod).unscheduled
	bypassDue := p.bypassDue(pod)
	awaitsBudget := last.Result == Blocked && p.Now.Before(bypassDue)
	// A passing fault is no refusal. A lasting one, such as a webhook that is down, is.
	faultPassesBy := lastCall.Add(p.Rules.Margin / 2)

	switch {
	case last.Action == Evict && (last.Result == Pending || last.Result == TimedOut) && p.mayBypass(pod):
		return p.bypass(pod), true
	case last.Action == Delete:
		return p.retry(evict, Wait, Retrying), true
	case last.Action != Evict || last.Decided.Before(lastCall):
		return evict, true
	case (awaitsBudget || !p.mayBypass(pod)) && p.refusalIsOutdated(pod):
		return evict, true
	case awaitsBudget:
		step := p.retry(evict, Wait, Budgeted)
		step.Until = bypassDue
		return step, true
	case last.Result == Blocked && last.Decided.Before(bypassDue):
		return evict, true
	case p.Drain.MachineReturns && last.hasNoVerdict():
		return p.retry(evict, Wait, Retrying), true
	case p.Drain.MachineReturns:
		return p.retry(evict, Leave, MaySurvive), true
	case p.Drain.KeepBudgets:
		return p.retry(evict, Wait, WouldBypass), true
	case p.forbidsBypass(pod):
		return p.retry(evict, Wait, KeepsBudget), true
	case last.hasNoVerdict() && p.Now.Before(faultPassesBy):
		step := p.retry(evict, Wait, Retrying)
		step.Until = faultPassesBy
		return step, true
	}
	return p.bypass(pod), true
}

// retry is a step that goes on asking for an eviction.
func (p *planner) retry(evict Step, action Action, reason Reason) Step {
	step := p.newStep(evict.Pod, action, reason)
	step.Until, step.Retry = time.Time{}, &evict
	step.Budgets, step.OverBudget = evict.Budgets, step.Request.Result == Blocked
	return step
}

// bypass deletes a pod, and says whether that breaks its budget, even if the API server did not.
func (p *planner) bypass(pod *corev1.Pod) Step {
	step := p.newStep(pod, Delete, AtLastCall)
	allowed := p.spendOnDeletion(step)
	step.OverBudget = step.Request.Result == Blocked || !allowed
	return step
}
