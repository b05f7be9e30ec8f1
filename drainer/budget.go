package drainer

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// probeEvery is how often a pod is tried although its budget looks closed: the net
	// beneath a watch that has silently stalled.
	probeEvery = 15 * time.Second
	// turnLimit is how long one budget's next eviction waits for the one before.
	turnLimit = 250 * time.Millisecond
)

// ledger is what is left of one budget during one plan.
type ledger struct {
	allowed int32
	// busyUntil is set while an eviction under this budget is on its way. Two at once
	// collide in the API server, which then sleeps half a second on the loser.
	busyUntil time.Time
}

// withinBudget evicts a pod if its budget allows, and otherwise has it replaced or waits.
func (p *planner) withinBudget(pod *corev1.Pod, last *attempt, lastCall time.Time) Step {
	evict := p.evict(pod, Free, p.whyFree(pod, lastCall))
	budgets := p.cluster.Budgets(pod)
	refused := last.result == blocked && !p.budgetChanged(pod, last)
	if !refused && !p.overBudget(pod) {
		if len(budgets) == 0 || !ready(pod) || (last.result != blocked && p.now.Before(last.retry)) {
			return evict
		}
		l := p.ledger(budgets[0], pod)
		l.allowed--
		if p.now.Before(l.busyUntil) {
			return Step{Action: Wait, Reason: Asking, Detail: "its turn is next", Until: lastCall, wake: l.busyUntil}
		}
		l.busyUntil = p.now.Add(turnLimit)
		return evict
	}

	step := Step{Action: Wait, Reason: Budgeted, Budget: budgetNames(budgets), Until: lastCall}
	step.Detail = "disruption budget " + step.Budget + " allows no eviction"
	if len(budgets) > 1 {
		step.Detail = "Kubernetes evicts no pod that has several disruption budgets: " + step.Budget
	}
	if m := markOf(pod); !m.detached() && p.now.Before(p.giveUp(lastCall)) {
		obstacle := p.obstacle(pod)
		if obstacle == "" {
			step.Action, step.Until = Replace, p.giveUp(lastCall)
			return step
		}
		if WorkloadOf(pod).Kind == "Deployment" {
			step.Detail += ", and it cannot be replaced first: " + obstacle
		}
	}
	step.wake = last.retry
	if !refused {
		step.wake = p.Start.Add(probeEvery)
		if last.sent.After(p.Start) {
			step.wake = last.sent.Add(probeEvery)
		}
	}
	// A plain snapshot has no watch that could stall.
	if p.live && !p.now.Before(step.wake) {
		return evict
	}
	return step
}

// overBudget foresees a refusal, which saves the request. It errs towards asking: the
// API server has further rules that let an unready pod go.
func (p *planner) overBudget(pod *corev1.Pod) bool {
	budgets := p.cluster.Budgets(pod)
	switch {
	case len(budgets) == 0 || pod.Status.Phase != corev1.PodRunning:
		return false
	case len(budgets) > 1:
		return true
	}
	return ready(pod) && p.ledger(budgets[0], pod).allowed <= 0
}

func (p *planner) ledger(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) *ledger {
	if l := p.ledgers[budget.UID]; l != nil {
		return l
	}
	l := &ledger{allowed: budget.Status.DisruptionsAllowed}
	for _, other := range slices.Concat(p.pods, p.workload(pod).elsewhere) {
		a := p.cluster.attemptOn(other.UID)
		if a.budget != budget.UID || !a.removing() {
			continue
		}
		// Once the budget has changed, it may count this eviction itself.
		if a.budgetVersion == budget.ResourceVersion {
			l.allowed--
		}
		if until := a.sent.Add(turnLimit); a.result == pending && until.After(l.busyUntil) {
			l.busyUntil = until
		}
	}
	p.ledgers[budget.UID] = l
	return l
}

// budgetChanged reports that a budget's refusal is out of date.
func (p *planner) budgetChanged(pod *corev1.Pod, last *attempt) bool {
	_, version := budgetState(p.cluster.Budgets(pod))
	return last.result == blocked && (version != last.budgetVersion || pod.ResourceVersion != last.podVersion)
}

func budgetState(budgets []*policyv1.PodDisruptionBudget) (first types.UID, version string) {
	versions := make([]string, len(budgets))
	for i, b := range budgets {
		versions[i] = b.ResourceVersion
	}
	if len(budgets) > 0 {
		first = budgets[0].UID
	}
	return first, strings.Join(versions, ",")
}

func budgetNames(budgets []*policyv1.PodDisruptionBudget) string {
	if len(budgets) == 0 {
		return "(not readable)"
	}
	names := make([]string, len(budgets))
	for i, b := range budgets {
		names[i] = b.Name
	}
	return strings.Join(names, ", ")
}
