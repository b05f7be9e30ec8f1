package drainer

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	// atOnce bounds the requests under way in each lane, so that a mass reclaim waits here
	// and is not thrown out by the API server's flow control.
	atOnce = 128
	// slowAfter is when a request stops counting towards atOnce, so that a webhook which
	// hangs on some pods holds up no others.
	slowAfter = 2 * time.Second
	// confirmWithin is how long an accepted request may take to show in the watch. A
	// webhook can turn an eviction into a dry run, which never shows.
	confirmWithin = 2 * time.Second
	// A request may run until the pod's last call, within these bounds. The lower one doubles
	// with each timeout, so that a slow API server still gets to answer.
	shortestRequest, longestRequest = 3 * time.Second, 35 * time.Second
)

// begin sends a step's request in the background. The caller holds d.mu.
func (d *Drainer) begin(n *nodeDrain, step Step, now time.Time) {
	a := d.cluster.attempt(step, now)
	drain, budgeted, shortest := n.drain, a.budget != "", shortestRequest<<a.timeouts
	n.requests.Go(func() {
		step, sent, err := d.request(n, drain, step, budgeted, shortest)
		d.mu.Lock()
		defer d.mu.Unlock()
		a.answered(err, time.Now())
		if a.result == accepted {
			d.acted(n, step, sent)
		}
		// Plans have counted on the pod's going since it was asked, and only a budget takes turns.
		if !a.removing() || a.result == vanished || budgeted {
			n.wake()
			d.wakeWorkload(WorkloadOf(step.Pod))
		}
	})
}

// attempt notes that a step's request is on its way.
func (c *Cluster) attempt(step Step, now time.Time) *attempt {
	a := c.attempts[step.Pod.UID]
	if a == nil {
		a = &attempt{
			refusals: growing(time.Second, probeEvery),
			failures: growing(100*time.Millisecond, time.Second),
		}
		c.attempts[step.Pod.UID] = a
	}
	if step.leads {
		c.leading[WorkloadOf(step.Pod)] = now
	}
	a.action, a.result, a.sent, a.podVersion = step.Action, pending, now, step.Pod.ResourceVersion
	a.budget, a.budgetVersion = budgetState(c.Budgets(step.Pod))
	return a
}

// request waits its turn and sends the step, with the grace that fits by then.
func (d *Drainer) request(n *nodeDrain, drain Drain, step Step, budgeted bool, shortest time.Duration) (Step, time.Time, error) {
	turns := d.turns
	if step.leads {
		turns = d.leadingTurns
	}
	select {
	case turns <- struct{}{}:
	case <-n.ctx.Done():
		return step, time.Time{}, n.ctx.Err()
	}
	next := sync.OnceFunc(func() { <-turns })
	defer next()
	defer time.AfterFunc(slowAfter, next).Stop()

	now := time.Now()
	if step.Grace > 0 {
		step.Grace = d.options.Grace(step.Pod, drain, now)
	}
	// A request is not cancelled with its drain: Stop has to know how it ended.
	limit := min(max(d.options.LastCall(step.Pod, drain).Sub(now), shortest), longestRequest)
	ctx, cancel := context.WithTimeout(d.ctx, limit)
	defer cancel()
	if budgeted && step.Action == Evict && WorkloadOf(step.Pod).Kind == "StatefulSet" && superseded(ctx, d.client, step.Pod) {
		return step, now, apierrors.NewNotFound(corev1.Resource("pods"), step.Pod.Name)
	}
	return step, now, send(ctx, d.client, step)
}

func (a *attempt) answered(err error, now time.Time) {
	a.result, a.problem = classify(err), ""
	if err != nil {
		a.problem = "the request to " + string(a.action) + " it failed: " + err.Error()
	}
	if errors.Is(err, context.DeadlineExceeded) {
		a.timeouts = min(a.timeouts+1, 4)
	}
	switch a.result {
	case blocked:
		a.retry = now.Add(a.refusals.NextBackOff())
	case denied:
		a.retry = now.Add(a.refusals.NextBackOff())
		a.unmarkable = a.unmarkable || a.action == Keep || a.action == Replace
	case failed:
		seconds, _ := apierrors.SuggestsClientDelay(err)
		a.retry = now.Add(max(a.failures.NextBackOff(), time.Duration(min(seconds, 1))*time.Second))
	default:
		a.retry = now.Add(confirmWithin)
	}
}

func growing(first, most time.Duration) backoff.BackOff {
	return backoff.NewExponentialBackOff(backoff.WithInitialInterval(first), backoff.WithMaxInterval(most),
		backoff.WithRandomizationFactor(0.2), backoff.WithMaxElapsedTime(0))
}
