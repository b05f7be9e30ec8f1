package account

import (
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lastcall/lastcall/drainer/cluster"
)

// A scale-down or the deletion of a workload ends its harm, and has no timestamp. So one that is heard
// of late would count as harm for all the time in which nobody watched. The workload's pods show when that is so,
// and so do a read that fails and a process that has stood still.

// stale is the age at which news is surely late, though its timestamp is cut off at a whole second.
const stale = 2 * time.Second

// delay is what shows that the news of a workload was late.
type delay struct {
	// current is when the news was last known to be prompt.
	current time.Time
	// The news was behind from since until noticed.
	since, noticed time.Time
	// unwanted is when its controller deleted a pod, if that was heard of late, at unwantedSeen.
	unwanted, unwantedSeen time.Time
}

// noteDelay takes a sighting of one of its pods.
func (w *workload) noteDelay(seen sighting, m *member, followed *pod) {
	d := &w.delay
	ended, _ := cluster.Ending(seen.Pod)
	var withdrawn moment
	if cluster.IsTerminating(seen.Pod) && !m.stopping {
		withdrawn, m.stopping = seen.withdrawn(), true
	}
	if withdrawn.rough && seen.at.Sub(withdrawn.Time) > time.Second+promptly && seen.disruption() == "" && w.listed {
		d.unwanted, d.unwantedSeen = withdrawn.Time, seen.at
	}
	vanished := seen.deleted && !cluster.IsTerminating(seen.Pod) && !cluster.IsReady(seen.Pod)
	if followed != nil {
		vanished = seen.deleted && ended.IsZero()
	}
	isStale := func(stamp time.Time) bool { return !stamp.IsZero() && seen.at.Sub(stamp) > stale }
	endedLate := !m.ended && isStale(ended)
	m.ended = !ended.IsZero()
	switch {
	case w.listed && (vanished || isStale(withdrawn.Time) || endedLate):
		w.noteBehind(d.current, seen.at)
	case seen.at.Sub(d.noticed) > catchUp:
		d.current = seen.at
	}
}

// noteBehind takes a time in which the news was behind. One that follows closely on another continues it.
func (w *workload) noteBehind(since, until time.Time) {
	if until.Sub(w.delay.noticed) > catchUp {
		w.delay.since = since
	}
	w.delay.noticed = later(w.delay.noticed, until)
	w.touch()
}

// ReadFailed leaves out a kind that may never be read, as that holds no other news up.
func (w watcher) ReadFailed(err error) {
	if at := now(); w.b.open.Load() && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
		w.b.noteBehind(at, at)
	}
}

// noteStandstill takes the time between two looks at the accounts, which is a few seconds at most unless this process was frozen.
func (b *Book) noteStandstill(gap time.Duration) {
	if at := now(); gap > lookEvery+stale {
		b.noteBehind(at.Add(-gap), at)
	}
}

func (b *Book) noteBehind(since, until time.Time) {
	b.post(func() {
		for _, w := range b.workloads {
			w.noteBehind(since, until)
		}
	})
}

// dateShrinking is for a shrinking that was heard of at some time. If that was late and no pod
// dates it, it is put at the earliest, so that no harm is claimed which may not have been done.
func (d delay) dateShrinking(heard time.Time) time.Time {
	switch {
	case heard.Sub(d.unwantedSeen).Abs() < catchUp:
		return earlier(heard, d.unwanted)
	case heard.Sub(d.noticed).Abs() < catchUp:
		return earlier(heard, d.since)
	}
	return heard
}

// dateSizes settles when each size began.
func (w *workload) dateSizes() {
	for i := 1; i < len(w.sizes); i++ {
		if s, before := &w.sizes[i], w.sizes[i-1]; s.replicas < before.replicas {
			s.from = later(before.from, w.delay.dateShrinking(s.from))
		}
	}
}
