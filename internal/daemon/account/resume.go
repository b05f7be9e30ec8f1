package account

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lastcall/lastcall/api/v1alpha1"
	"github.com/lastcall/lastcall/drainer"
	"github.com/lastcall/lastcall/drainer/cluster"
	"github.com/lastcall/lastcall/drainer/plan"
	"github.com/lastcall/lastcall/internal/record"
)

// inheritance is what an earlier drainer had counted, and no pod's timeline shows.
type inheritance struct {
	// observed is the time up to which it counted.
	observed  time.Time
	workloads map[cluster.Workload]v1alpha1.Workload
	// earlierLoss is the replica-seconds that pods had cost before the period that their timelines show.
	earlierLoss map[cluster.Workload]float64
	// omitted is the harm to the pods and workloads that did not fit.
	omitted                       v1alpha1.Loss
	omittedPods, omittedWorkloads int
}

// resume takes in a Termination that another process wrote. What that had counted stands, and the count goes on from there.
func (b *Book) resume(a *account, at time.Time) {
	spec, status := a.stored.Spec, a.stored.Status
	a.unread, a.closed = false, status.Closed
	a.started = earlier(a.started, a.stored.CreationTimestamp.UTC())
	b.resumeMachine(a, spec.BootID, at)
	if a.drain.Notice.Off {
		a.spec.Notice = spec.Notice
	}
	a.gaps = slices.Clone(status.Gaps)
	if status.Closed.IsZero() && status.Observed.Before(a.opened) && len(a.gaps) < maxPeriods {
		a.gaps = append(a.gaps, v1alpha1.Period{Start: status.Observed, End: a.opened})
	}
	for _, phase := range status.Phases {
		switch {
		case phase.Name == v1alpha1.PhaseGone:
			a.machine.gone, a.machine.estimated = phase.Time, phase.Estimated
		case phase.Name == v1alpha1.PhaseAbandoned || a.stored.Name != a.name:
		case phase.Name != string(record.Restored):
			a.reach(phase)
		case !a.ended.IsZero():
			a.reach(phase)
			if a.drain.Node == nil { // it was adopted, so this process has evicted nothing since
				a.ended = phase.Time
			}
		}
	}

	a.inherited = inherit(status)
	for _, stored := range status.Pods {
		p := a.pods[stored.UID]
		if p == nil {
			p = b.follow(a, stored.UID, stored.Namespace, stored.Name, workloadOf(stored))
		}
		p.resume(stored)
	}
	b.list(a) // for the pods that only the stored Termination has named
	for _, stored := range status.Pods {
		p := a.pods[stored.UID]
		if p.seen.IsZero() && stored.Withdrawn.IsZero() && b.isInLaterDrain(p) {
			p.outlasted = true
			continue
		}
		if p.seen.IsZero() && p.removed.IsZero() {
			p.removed = at
			p.raiseOutcome(drainer.Removed)
		}
		if w := a.workloads[p.workload]; w != nil {
			w.resume(p, stored, status.Observed, at)
		}
	}
}

// isInLaterDrain reports a pod whose news goes to the account of its node's next drain.
func (b *Book) isInLaterDrain(p *pod) bool {
	for other := range b.onNode[p.account.spec.Node] {
		if other.pods[p.UID] != nil && other.started.After(p.account.started) {
			return true
		}
	}
	return false
}

func workloadOf(p v1alpha1.Pod) cluster.Workload {
	kind, name, named := strings.Cut(p.Workload, "/")
	if !named {
		return cluster.Workload{}
	}
	return cluster.Workload{Namespace: p.Namespace, Kind: kind, Name: name}
}

func inherit(status v1alpha1.TerminationStatus) inheritance {
	in := inheritance{
		observed: status.Observed, workloads: map[cluster.Workload]v1alpha1.Workload{},
		omittedPods: status.OmittedPods, omittedWorkloads: status.OmittedWorkloads,
	}
	for _, w := range status.Workloads {
		in.workloads[cluster.Workload{Namespace: w.Namespace, Kind: w.Kind, Name: w.Name}] = w
	}
	if in.omittedPods+in.omittedWorkloads == 0 {
		in.earlierLoss = earlierLoss(status)
	} else {
		all := status.Harm
		status.SumHarm()
		shown := status.Harm
		shown.LostReplicaSeconds = 0
		for _, p := range status.Pods {
			shown.LostReplicaSeconds += seconds(p.Missing, status.Observed)
		}
		in.omitted = v1alpha1.Loss{
			OutageSeconds: all.OutageSeconds - shown.OutageSeconds, LostReplicaSeconds: all.LostReplicaSeconds - shown.LostReplicaSeconds,
			PodsKilled: all.PodsKilled - shown.PodsKilled, PodsDied: all.PodsDied - shown.PodsDied, BudgetsBypassed: all.BudgetsBypassed - shown.BudgetsBypassed,
		}
	}
	return in
}

func earlierLoss(status v1alpha1.TerminationStatus) map[cluster.Workload]float64 {
	loss := map[cluster.Workload]float64{}
	for _, w := range status.Workloads {
		loss[cluster.Workload{Namespace: w.Namespace, Kind: w.Kind, Name: w.Name}] = w.LostReplicaSeconds
	}
	for _, p := range status.Pods {
		loss[workloadOf(p)] -= seconds(p.Missing, status.Observed)
	}
	maps.DeleteFunc(loss, func(_ cluster.Workload, seconds float64) bool { return seconds < 0.01 }) // rounding
	return loss
}

// resume prefers what was stored, as its writer saw it happen.
func (p *pod) resume(stored v1alpha1.Pod) {
	own := p.Pod
	p.asked, p.foundEnded = true, false
	p.Pod, p.refused = stored, p.refused || stored.Waited == string(plan.Retrying)
	p.raiseOutcome(drainer.Outcome(own.Outcome))
	if guessed := stored.Gone.IsZero(); stored.Fate == "" || (guessed && own.Fate != "") {
		p.Fate, p.Gone = own.Fate, own.Gone
	}
	p.Waited, p.Detail, p.Budget = cmp.Or(p.Waited, own.Waited), cmp.Or(p.Detail, own.Detail), cmp.Or(p.Budget, own.Budget)
	p.Detached, p.Asked, p.Withdrawn = cmp.Or(p.Detached, own.Detached), cmp.Or(p.Asked, own.Asked), cmp.Or(p.Withdrawn, own.Withdrawn)
	p.GraceSeconds = cmp.Or(p.GraceSeconds, own.GraceSeconds)
}

// resume makes a pod's spans agree with what was stored of it at the time observed.
func (w *workload) resume(p *pod, stored v1alpha1.Pod, observed, at time.Time) {
	defer w.touch()
	w.claimSpans(p)
	missing := stored.Missing
	isOpen := !missing.Start.IsZero() && missing.End.IsZero()
	// A writer that found the pod gone may have handed over before it could learn how.
	counted := !stored.Withdrawn.IsZero() || !missing.Start.IsZero() || stored.Fate == v1alpha1.Died
	var last *span // the one that its writer last knew of
	for _, s := range p.spans {
		if !s.until.IsZero() && !s.afterReboot && !stored.Withdrawn.IsZero() {
			s.from.Time = earlier(s.from.Time, cmp.Or(missing.Start, stored.Withdrawn)) // whole seconds may put its start after its end
		}
		if !s.from.After(observed) && !s.until.IsZero() {
			s.settled = counted
		}
		if isOpen && s.until.IsZero() && p.account.machine.rebooted {
			s.from.Time = later(s.from.Time, missing.Start.Add(time.Millisecond)) // it has come back
		}
		if !s.from.After(cmp.Or(missing.Start, observed.Add(halfSecond))) && (!s.afterReboot || stored.Fate == v1alpha1.Died) {
			last = s
		}
	}
	if last == nil && (stored.Ready || isOpen) {
		// Its end is all that shows of it now, if anything does.
		last = &span{name: p.Name, uid: p.UID, pod: p, disrupted: p.wasEvictedOrBypassed()}
		last.until, last.vanished = moment{Time: cmp.Or(p.Withdrawn, at), rough: true}, p.Withdrawn.IsZero()
		if len(p.spans) > 0 && p.Withdrawn.IsZero() {
			last.until, last.vanished = p.spans[0].from, false
		}
		p.spans, w.spans = slices.Insert(p.spans, 0, last), append(w.spans, last)
	}
	if last == nil {
		return
	}
	if !stored.Detached.IsZero() {
		last.detached, last.serving = stored.Detached, cmp.Or(stored.ServingBefore, last.serving)
	}
	last.settled = last.settled && !stored.Ready && !isOpen
	if isOpen {
		last.until, last.countedTo, last.disrupted, last.vanished = moment{Time: missing.Start}, observed, true, false
		if outages := p.account.inherited.workloads[w.key].Outages; len(outages) == 0 || !outages[len(outages)-1].End.IsZero() {
			last.unwatchedTo = at
		}
	}
}

// claimSpans is for a pod that was known as a sibling before an account followed it.
func (w *workload) claimSpans(p *pod) {
	for _, s := range w.spans {
		if s.uid == p.UID && s.pod == nil {
			s.pod, p.spans = p, append(p.spans, s)
		}
	}
}

// recall takes the changes of a pod that has been deleted. uncounted says that no drainer has counted its leaving.
func (w *workload) recall(p *pod, changes []sighting, uncounted bool) {
	defer w.touch()
	w.claimSpans(p)
	served := slices.ContainsFunc(changes, func(seen sighting) bool { return cluster.HasReadyCondition(seen.Pod) })
	if len(p.spans) == 0 && uncounted && served {
		for _, seen := range changes {
			w.note(seen, p)
		}
		return
	}
	// Its last span ended with the first change after those in which it was Ready.
	end := len(changes) - 1
	for end > 0 && !cluster.IsReady(changes[end-1].Pod) {
		end--
	}
	again := slices.IndexFunc(changes, func(seen sighting) bool { return cluster.IsReady(seen.Pod) && !seen.interruptedAt().IsZero() })
	if again >= 0 && p.mayHaveServedAgain() {
		s := &span{name: p.Name, uid: p.UID, pod: p, from: changes[again].readyAt(), afterReboot: true, vanished: true}
		p.spans, w.spans = append(p.spans, s), append(w.spans, s)
	}
	for _, s := range p.spans {
		if mark := cluster.MarkOf(changes[len(changes)-1].Pod); mark.Detached() && mark.Serving < mark.Replicas {
			s.serving = int(mark.Serving) // it may have been detached after the last write
		}
		if s.vanished {
			s.until, s.vanished, s.disrupted = changes[end].unreadyAt(), false, changes[len(changes)-1].disruption() != ""
			s.until.Time = later(s.until.Time, s.from.Time)
		}
	}
}

// dateVanished works out when a pod left that was Ready at one look and gone at the next.
func (a *account) dateVanished(p *pod) {
	w := a.workloads[p.workload]
	for _, s := range p.spans {
		if !s.vanished || !w.listed {
			continue
		}
		s.vanished, s.disrupted = false, true
		w.touch()
		successor := w.successorOf(s, later(a.started, a.inherited.observed))
		switch {
		case !p.Asked.IsZero():
			s.until = moment{Time: p.Asked}
		case !s.detached.IsZero():
			// It was kept until its replacement was Ready, unless its last call came first.
			s.until.rough, s.disrupted = true, w.readyCount() < w.wanted() && (s.serving == 0 || w.readyCount() < s.serving)
		case successor != nil:
			successor.explains = true
			s.until = moment{Time: earlier(s.until.Time, later(successor.created.Add(halfSecond), a.inherited.observed)), rough: true}
		}
	}
}

// successorOf is the first pod that was made since a time, and so most likely in a vanished pod's place.
// A ReplicaSet makes it as soon as that one is told to stop, and a StatefulSet once it has.
func (w *workload) successorOf(s *span, since time.Time) (first *member) {
	for _, m := range w.members {
		fits := !m.explains && m.created.After(since.Add(-time.Second)) && (w.key.Kind != "StatefulSet" || m.name == s.name)
		if fits && (first == nil || m.created.Before(first.created)) {
			first = m
		}
	}
	return first
}

func (w *workload) readyCount() (count int) {
	for _, m := range w.members {
		if m.isServing() {
			count++
		}
	}
	return count
}
