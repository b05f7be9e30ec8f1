package drainer

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// atLastCall ends a pod's waiting. An eviction is asked for once more, so that only the
// API server's own refusal, never a stale cache, leads to a bypass.
func (p *planner) atLastCall(pod *corev1.Pod, last *attempt, lastCall time.Time) Step {
	evict := p.evict(pod, AtLastCall, "its waiting is over"+p.workload(pod).stuck)
	if last.sent.Before(lastCall) || (last.action != Evict && last.action != Delete) {
		return evict
	}
	retry := func(s Step) Step {
		if p.now.Before(last.retry) && !p.budgetChanged(pod, last) {
			s.wake = last.retry
			return s
		}
		return evict
	}
	if last.action == Delete {
		return retry(Step{Action: Wait, Reason: Retrying, Detail: last.problem})
	}

	why, budget := last.problem, ""
	switch last.result {
	case accepted:
		why = "its eviction was accepted, but it was not stopped"
	case blocked:
		budget = budgetNames(p.cluster.Budgets(pod))
		why = "disruption budget " + budget + " still holds it"
	}
	switch {
	case p.Returns && last.result == failed:
		return retry(Step{Action: Wait, Reason: Retrying, Detail: why})
	case p.Returns:
		return retry(Step{Action: Leave, Reason: MaySurvive, Detail: why + ", and the machine comes back", Budget: budget})
	case p.KeepBudgets:
		return retry(Step{Action: Wait, Reason: WouldBypass, Detail: why + " at last call", Budget: budget})
	case last.result == failed && p.now.Before(lastCall.Add(p.Margin/2)):
		// A passing fault is no refusal. A lasting one, such as a webhook that is down, is.
		step := retry(Step{Action: Wait, Reason: Retrying, Detail: why})
		step.Until = lastCall.Add(p.Margin / 2)
		return step
	}
	return Step{Action: Delete, Reason: AtLastCall, Detail: why + " at last call", Grace: evict.Grace, Budget: budget}
}
