package account

import (
	"context"
	"slices"
	"time"

	"github.com/lastcall/lastcall/drainer/cluster"
)

// If a pod left before this process watched, the harm also depends on the siblings and successors that have been deleted from other nodes since.

// recallSiblings asks once for each workload that needs it. A controller has no time for that in a mass reclaim.
func (b *Book) recallSiblings(a *account) {
	if a.unread || len(b.accounts) > recallsAtOnce {
		return
	}
	byNamespace := map[string][]*workload{}
	for key, w := range a.workloads {
		if w.listed && !slices.Contains(a.recall.siblingsOf, key) && w.wanted() > 0 && a.lostPodUnwatched(w) {
			a.recall.siblingsOf = append(a.recall.siblingsOf, key)
			byNamespace[key.Namespace] = append(byNamespace[key.Namespace], w)
		}
	}
	for namespace, workloads := range byNamespace {
		a.recall.siblingsAsked++
		go b.askForSiblings(a, a.spec.Node, namespace, workloads)
	}
}

// lostPodUnwatched reports a vacancy that was open before this process looked, and recently enough for the API server to remember.
func (a *account) lostPodUnwatched(w *workload) bool {
	return slices.ContainsFunc(w.spans, func(s *span) bool {
		until, _ := s.end()
		unwatched := a.opened.Sub(later(until.Time, s.countedTo))
		return s.pod != nil && s.pod.account == a && !s.settled && !until.IsZero() && unwatched > time.Second && unwatched < recallFor
	})
}

func (b *Book) askForSiblings(a *account, node, namespace string, workloads []*workload) {
	ctx, cancel := context.WithTimeout(b.ctx, listWait)
	defer cancel()
	found, err := persist(ctx, func(ctx context.Context) ([][]sighting, error) {
		return b.store.deletedPods(ctx, namespace, "spec.nodeName!="+node)
	})
	if err != nil && b.ctx.Err() == nil {
		b.Log.Debug("cannot ask for the siblings that were deleted unseen", "namespace", namespace, "error", err)
	}
	b.post(func() {
		a.recall.siblingsAsked, a.changed = a.recall.siblingsAsked-1, true
		for _, changes := range found {
			for _, w := range workloads {
				w.recallSibling(changes, a.started)
			}
		}
	})
}

// recallSibling takes the changes of any deleted pod, if it is one of this workload's that left unseen since a time.
func (w *workload) recallSibling(changes []sighting, since time.Time) {
	last := changes[len(changes)-1]
	known := w.members[last.UID] != nil || slices.ContainsFunc(w.spans, func(s *span) bool { return s.uid == last.UID })
	if cluster.WorkloadOf(last.Pod) != w.key || known || !cluster.IsTerminating(last.Pod) || cluster.DeletedAt(last.Pod).Before(since.Add(-time.Second)) {
		return
	}
	for _, seen := range changes {
		seen.onDraining = seen.disruption() != "" // its node is not known
		w.note(seen, nil)
	}
}
