package account

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lastcall/lastcall/api/v1alpha1"
	"github.com/lastcall/lastcall/drainer"
	"github.com/lastcall/lastcall/drainer/cluster"
)

// notePod takes a sighting of any pod.
func (b *Book) notePod(seen sighting) {
	var followed *pod
	for a := range b.onNode[seen.Spec.NodeName] {
		if p := a.pods[seen.UID]; p != nil && (followed == nil || followed.account.started.Before(a.started)) {
			followed = p
		}
	}
	if a := b.current[seen.Spec.NodeName]; a != nil && a.pods[seen.UID] == nil && a.concerns(seen, followed) {
		followed = b.follow(a, seen.UID, seen.Namespace, seen.Name, cluster.WorkloadOf(seen.Pod))
	}
	if followed != nil {
		followed.note(seen)
		followed.account.changed = true
	}
	if w := b.workloads[cluster.WorkloadOf(seen.Pod)]; w != nil {
		w.note(seen, followed)
	}
}

// concerns reports a pod that this drain has to move. One that an earlier drain has removed is that drain's.
func (a *account) concerns(seen sighting, inEarlier *pod) bool {
	taken := inEarlier != nil && !inEarlier.Withdrawn.IsZero()
	daemon := cluster.BelongsToNode(seen.Pod) || cluster.WorkloadOf(seen.Pod).Kind == "DaemonSet"
	return !taken && !daemon && len(a.pods) < maxFollowed
}

// follow adds a pod to an account.
func (b *Book) follow(a *account, uid types.UID, namespace, name string, key cluster.Workload) *pod {
	p := &pod{account: a, workload: key}
	p.Pod = v1alpha1.Pod{Namespace: namespace, Name: name, UID: uid, Workload: key.String(), Outcome: string(drainer.Remains)}
	a.pods[uid] = p
	if !key.HasSiblings() {
		return p
	}
	w := b.workloads[key]
	if w == nil {
		w = &workload{key: key, accounts: map[*account]bool{}, members: map[types.UID]*member{}}
		b.workloads[key] = w
	}
	w.accounts[a], a.workloads[key] = true, w
	return p
}

// noteHistory has a workload replayed if the news can make a pod's leaving the drain's doing.
func (a *account) noteHistory(p *pod, h drainer.History) {
	outcome, refused := p.Outcome, p.refused
	p.noteHistory(h)
	if w := a.workloads[p.workload]; w != nil && (p.Outcome != outcome || p.refused != refused) {
		w.touch()
	}
}

func (a *account) touchWorkloads() {
	for _, w := range a.workloads {
		w.touch()
	}
}

// unlisted are the workloads whose pods are not all known yet.
func (a *account) unlisted() (keys []cluster.Workload) {
	for key, w := range a.workloads {
		if !w.listed {
			keys = append(keys, key)
		}
	}
	return keys
}

// refresh gathers what an account needs besides its inbox.
func (b *Book) refresh(a *account, at time.Time) {
	if !a.listed {
		b.list(a)
	}
	if a.listed && a.unread {
		b.resume(a, at)
	}
	if len(a.unlisted()) > 0 {
		b.list(a)
	}
	if b.current[a.spec.Node] == a {
		for _, h := range b.Drainer.Histories(a.spec.Node) {
			if p := a.pods[h.UID]; p != nil {
				a.noteHistory(p, h)
			}
		}
	}
	b.noteMachine(a, at)
	b.recallMissed(a, at)
	b.recallSiblings(a)
	if a.isGuarded() {
		a.noteGuarded(at)
	}
	if !a.recall.isUnderWay(at) {
		for _, p := range a.pods {
			a.dateVanished(p)
		}
	}
	for key, w := range a.workloads {
		if _, known := a.sizes[key]; w.listed && !known {
			a.sizes[key] = spec{size{replicas: w.replicas()}, w.uid}
		}
		w.replay(at)
	}
}

// list takes the pods that were there before the account was. They go through the inbox, to keep their place among the changes.
func (b *Book) list(a *account) {
	b.Drainer.Inspect(a.spec.Node, a.unlisted(), func(s *cluster.Snapshot, listed []cluster.Workload) {
		var seen []sighting
		for pod := range s.Residents(a.spec.Node) {
			seen = append(seen, sight(s, pod, false))
		}
		specs := map[*workload]spec{}
		for _, key := range listed {
			specs[a.workloads[key]] = specOf(s, key)
			for pod := range s.Members(key) {
				if pod.Spec.NodeName != a.spec.Node {
					seen = append(seen, sight(s, pod, false))
				}
			}
		}
		b.post(func() {
			for _, pod := range seen {
				b.notePod(pod)
			}
			for w, read := range specs {
				w.setSpec(read)
				w.listed = true
				w.touch()
			}
			a.listed = true
		})
	})
	b.readInbox()
}
