package drainer

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lastcall/lastcall/drainer/cache"
	"github.com/lastcall/lastcall/drainer/cluster"
	"github.com/lastcall/lastcall/drainer/plan"
	"github.com/lastcall/lastcall/internal/clock"
)

// In a mass reclaim most changes concern few drains, and planning them all again would take most of
// a leader's time. So each drain says what could move it on, and is woken only for that.

// sleepers are the drains that a change beyond their own node could move on.
type sleepers struct {
	// all has each of them, with the workloads of which it still has a pod to move.
	all        map[*nodeDrain][]cluster.Workload
	byWorkload cluster.Index[cluster.Workload, string, *nodeDrain]
}

func newSleepers() sleepers {
	return sleepers{map[*nodeDrain][]cluster.Workload{}, cluster.Index[cluster.Workload, string, *nodeDrain]{}}
}

func (s sleepers) add(n *nodeDrain, workloads []cluster.Workload) {
	s.all[n] = workloads
	for _, w := range workloads {
		s.byWorkload.Set(w, n.name, n, true)
	}
}

func (s sleepers) remove(n *nodeDrain) {
	for _, w := range s.all[n] {
		s.byWorkload.Set(w, n.name, n, false)
	}
	delete(s.all, n)
}

func (s sleepers) wakeFor(w cluster.Workload) {
	for _, n := range s.byWorkload[w] {
		n.wake()
	}
}

func (s sleepers) wakeAll() {
	for n := range s.all {
		n.wake()
	}
}

// sleep notes what could move a drain on from this plan.
func (d *Drainer) sleep(n *nodeDrain, made *Plan, now time.Time) {
	awaitsExclusion := !made.Exclude && d.cache.Snapshot.HasLoadBalancers()
	var workloads []cluster.Workload
	for _, step := range made.Steps {
		request := d.executor.Requests()[step.Pod.UID]
		if request.Result == plan.Pending {
			// Its acceptance may wake nobody, and the next plan says how long to wait for it.
			made.WakeAt(now.Add(time.Second), now)
		}
		stays := !cluster.IsTerminating(step.Pod) && !request.Removes()
		if stays && (step.Action != plan.Leave || awaitsExclusion) {
			workloads = append(workloads, cluster.WorkloadOf(step.Pod))
		}
	}
	if n.progress.Loading {
		made.WakeAt(n.progress.Listed.Add(cache.SelectorWait), now)
	}
	d.sleepers.remove(n)
	if len(workloads) > 0 || n.progress.Loading || awaitsExclusion || (len(made.Leftovers) == 0 && !made.Done) {
		d.sleepers.add(n, workloads)
	}
}

// listener hears the cache's changes, with the Drainer's lock held.
type listener struct{ d *Drainer }

func (l listener) ClusterChanged() { l.d.sleepers.wakeAll() }

func (l listener) WorkloadChanged(w cluster.Workload) {
	l.d.tellWorkload(w)
	l.d.sleepers.wakeFor(w)
}

func (l listener) Listed(err error) {
	if err != nil {
		l.d.tellFailure(err)
	}
	for _, n := range l.d.drains {
		n.wake()
	}
	l.d.wakePlaceholders()
}

func (l listener) ResidentChanged(old, now *corev1.Pod) {
	l.d.tellResident(old, now)
	pod := cmp.Or(now, old)
	if now == nil {
		l.d.stops.NoteGone(pod, l.d.executor.Requests()[pod.UID], clock.Now())
		l.d.executor.Forget(pod.UID)
	}
	n := l.d.drains[pod.Spec.NodeName]
	if n == nil {
		return
	}
	n.noteChange(old, now, clock.Now())
	// What a stopping pod reports on its way out changes no plan.
	if old == nil || now == nil || !cluster.IsTerminating(old) || cluster.IsHeldByFinalizer(now) {
		n.wake()
	}
}

func (l listener) MemberChanged(old, now *corev1.Pod) {
	l.d.tellMember(old, now)
	w := cluster.WorkloadOf(cmp.Or(now, old))
	if old == nil {
		released := l.d.executor.EndLead(w, clock.Now())
		if released {
			l.d.sleepers.wakeAll()
		}
	}
	before, after := summaryOf(old), summaryOf(now)
	if before != after {
		l.d.sleepers.wakeFor(w)
	}
	if after.ready && !before.ready {
		l.d.noteReplacement(now, clock.Now())
	}
}

// podSummary is what a plan must hear of at once about a pod on another node.
type podSummary struct {
	exists, ready, terminating, finished bool
	mark, unschedulable                  string
}

func summaryOf(pod *corev1.Pod) podSummary {
	if pod == nil {
		return podSummary{}
	}
	return podSummary{
		exists: true, ready: cluster.IsReady(pod), terminating: cluster.IsTerminating(pod),
		finished:      cluster.IsFinished(pod) && !cluster.IsTerminating(pod),
		mark:          pod.Annotations[cluster.MarkAnnotation],
		unschedulable: cluster.Condition(pod, corev1.PodScheduled).Message,
	}
}
