package account

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/lastcall/lastcall/api/v1alpha1"
	"github.com/lastcall/lastcall/drainer/cluster"
	"github.com/lastcall/lastcall/drainer/explain"
	"github.com/lastcall/lastcall/drainer/plan"
	"github.com/lastcall/lastcall/internal/record"
)

// These keep a Termination under about 300 KB, whatever a node holds. One of 30 pods takes about 20 KB.
const (
	maxPods, maxWorkloads = 250, 100
	maxPeriods            = 8
	maxText, maxWaiting   = 200, 900
)

// render is the Termination's spec and status at a time.
func (a *account) render(at time.Time) *v1alpha1.Termination {
	status := v1alpha1.TerminationStatus{Observed: at, Gaps: a.gaps, Phases: a.allPhases()}
	status.Phase = status.Phases[len(status.Phases)-1].Name
	if a.ended.IsZero() && a.machine.gone.IsZero() && !a.machine.deleted && !a.drain.Plan.Done {
		status.WaitingFor, status.Blocked = waitingFor(a.drain), a.drain.Record.IsBlocked()
	}

	pending := !a.isDrainOver() || a.machine.asking
	byWorkload := map[cluster.Workload][]*pod{}
	timelines := map[*pod]v1alpha1.Pod{}
	for _, p := range a.pods {
		t := p.timeline(at)
		if p.isBystander(t) {
			continue
		}
		timelines[p], status.Pods = t, append(status.Pods, t)
		pending = pending || p.isPending(t, at)
		if !p.workload.IsBare() {
			byWorkload[p.workload] = append(byWorkload[p.workload], p)
		}
	}
	for key, pods := range byWorkload {
		status.Workloads = append(status.Workloads, a.renderWorkload(key, pods, timelines, at))
	}
	// What was stored as closed stays so while its Node and its pods are being read again.
	reading := a.isLoading(at) || a.recall.isUnderWay(at) || a.machine.lastLook == asked
	if !pending && (!reading || !a.closed.IsZero()) {
		status.Closed = cmp.Or(a.closed, at)
	}

	slices.SortFunc(status.Workloads, func(x, y v1alpha1.Workload) int {
		return cmp.Or(cmp.Compare(y.OutageSeconds, x.OutageSeconds), cmp.Compare(y.LostReplicaSeconds, x.LostReplicaSeconds),
			cmp.Compare(x.Namespace, y.Namespace), cmp.Compare(x.Name, y.Name), cmp.Compare(x.Kind, y.Kind))
	})
	status.SumHarm()
	status.SetHarm(status.Harm.Loss().Plus(a.inherited.omitted))
	a.cutToSize(&status)
	return &v1alpha1.Termination{Spec: a.spec, Status: status}
}

func (a *account) isDrainOver() bool {
	return a.hasReached(record.Drained) || !a.ended.IsZero() || a.machine.deleted
}

// listWait is how long an account waits for its workloads' pods. Without the right to list them, it never gets them.
const listWait = 10 * time.Second

func (a *account) isLoading(at time.Time) bool {
	// What is written now would count for good, and may be told to a chat.
	incomplete := !a.listed || len(a.unlisted()) > 0 || a.recall.siblingsAsked > 0
	for _, p := range a.pods {
		incomplete = incomplete || p.foundEnded
	}
	return incomplete && at.Sub(later(a.opened, a.recall.taken)) < listWait
}

func (a *account) allPhases() []v1alpha1.Phase {
	phases := slices.Clone(a.phases)
	order := func(p v1alpha1.Phase) int { return slices.Index(record.Phases, record.Phase(p.Name)) }
	slices.SortStableFunc(phases, func(x, y v1alpha1.Phase) int { return cmp.Compare(order(x), order(y)) })
	if !a.ended.IsZero() && !a.hasReached(record.Drained) && !a.hasReached(record.Restored) {
		phases = append(phases, v1alpha1.Phase{Name: v1alpha1.PhaseAbandoned, Time: a.ended})
	}
	if m := a.machine; !m.gone.IsZero() {
		// A drain can go on over a dead machine, and only the node's return is a later word on it.
		i := slices.IndexFunc(phases, func(p v1alpha1.Phase) bool { return p.Name == string(record.Restored) })
		if i < 0 {
			i = len(phases)
		}
		phases = slices.Insert(phases, i, v1alpha1.Phase{Name: v1alpha1.PhaseGone, Time: m.gone, Estimated: m.estimated})
	}
	return phases
}

func (a *account) renderWorkload(key cluster.Workload, pods []*pod, timelines map[*pod]v1alpha1.Pod, at time.Time) v1alpha1.Workload {
	out := a.inherited.workloads[key]
	out.Namespace, out.Kind, out.Name = key.Namespace, key.Kind, key.Name
	out.LostReplicaSeconds, out.Recovered, out.Outages = a.inherited.earlierLoss[key], a.started, slices.Clone(out.Outages)
	if last := len(out.Outages) - 1; last >= 0 && out.Outages[last].End.IsZero() {
		out.Outages[last].End = a.inherited.observed
	}
	if known, listed := a.sizes[key]; listed {
		out.UID, out.Replicas = cmp.Or(out.UID, known.uid), cmp.Or(out.Replicas, int32(known.replicas))
	}
	if out.UID != "" {
		out.APIVersion = "apps/v1"
	}

	recovered := true
	for _, p := range pods {
		missing := timelines[p].Missing
		if !p.Missing.End.IsZero() || len(p.vacancies()) == 0 {
			out.LostReplicaSeconds += seconds(p.Missing, at)
		}
		out.Recovered = later(out.Recovered, missing.End)
		if !missing.Start.IsZero() && (missing.End.IsZero() || missing.End.Sub(missing.Start) >= followFor) {
			recovered = false
		}
		for _, s := range p.vacancies() {
			out.LostReplicaSeconds += seconds(s.missing, at)
			for _, outage := range s.outages {
				out.OutageSeconds += seconds(outage, at)
			}
			out.Outages = append(out.Outages, s.outages...)
		}
	}
	if !recovered {
		out.Recovered = time.Time{}
	}
	out.Outages = join(out.Outages)
	out.OutageSeconds, out.LostReplicaSeconds = v1alpha1.Milliseconds(out.OutageSeconds), v1alpha1.Milliseconds(out.LostReplicaSeconds)
	return out
}

// replicas is what a workload wants or, if that is not known, what it has.
func (w *workload) replicas() int {
	if wanted := w.wanted(); wanted != math.MaxInt {
		return wanted
	}
	return w.readyCount()
}

// seconds is a period's length, which for an open one is that so far.
func seconds(p v1alpha1.Period, at time.Time) float64 {
	if p.Start.IsZero() {
		return 0
	}
	return max(cmp.Or(p.End, at).Sub(p.Start).Seconds(), 0)
}

// join sorts periods, makes one of those that touch, and keeps the latest.
func join(periods []v1alpha1.Period) (joined []v1alpha1.Period) {
	slices.SortStableFunc(periods, func(x, y v1alpha1.Period) int { return x.Start.Compare(y.Start) })
	for _, p := range periods {
		if last := len(joined) - 1; last >= 0 && joined[last].End.Equal(p.Start) {
			joined[last].End = p.End
		} else {
			joined = append(joined, p)
		}
	}
	return joined[max(len(joined)-maxPeriods, 0):]
}

// cutToSize keeps the pods and workloads that came to harm before the others.
func (a *account) cutToSize(status *v1alpha1.TerminationStatus) {
	byName := func(x, y v1alpha1.Pod) int {
		return cmp.Or(cmp.Compare(x.Namespace, y.Namespace), cmp.Compare(x.Name, y.Name), cmp.Compare(x.UID, y.UID))
	}
	if len(status.Pods) > maxPods {
		slices.SortFunc(status.Pods, func(x, y v1alpha1.Pod) int { return cmp.Or(cmp.Compare(interest(y), interest(x)), byName(x, y)) })
	}
	status.OmittedPods = max(len(status.Pods)-maxPods, a.inherited.omittedPods)
	status.OmittedWorkloads = max(len(status.Workloads)-maxWorkloads, a.inherited.omittedWorkloads)
	status.Pods, status.Workloads = status.Pods[:min(len(status.Pods), maxPods)], status.Workloads[:min(len(status.Workloads), maxWorkloads)]
	slices.SortFunc(status.Pods, byName)
}

func interest(p v1alpha1.Pod) int {
	switch {
	case p.Loss() != v1alpha1.Loss{}:
		return 2
	case !p.Missing.Start.IsZero():
		return 1
	}
	return 0
}

// waitingFor names the pods that hold a drain up, or else what it waits for.
func waitingFor(d Drain) string {
	if d.Record.Paused {
		return "the pause to end"
	}
	held := map[string]plan.Step{}
	for _, step := range d.Plan.Steps {
		passing := step.Reason == plan.Stopping || step.Reason == plan.Asking || step.Reason == plan.Loading
		if step.Action == plan.Wait && !passing {
			held[step.Pod.Namespace+"/"+cmp.Or(cluster.WorkloadOf(step.Pod).String(), step.Pod.Name)] = step
		}
	}
	var waiting plan.Plan
	for _, key := range slices.Sorted(maps.Keys(held)) {
		waiting.Blocked = append(waiting.Blocked, held[key])
	}
	awaited := explain.Awaited(d.Plan)
	if d.Plan.Awaits == plan.AwaitsPods {
		awaited += " to stop"
	}
	return cut(cmp.Or(explain.Blocked(d.Plan), explain.Blocked(waiting), awaited), maxWaiting)
}

func shorten(text string) string { return cut(text, maxText) }

func cut(text string, bytes int) string {
	return strings.ToValidUTF8(text[:min(len(text), bytes)], "")
}
