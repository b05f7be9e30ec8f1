package account

import (
	"cmp"
	"errors"
	"maps"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastcall/lastcall/api/v1alpha1"
	"github.com/lastcall/lastcall/drainer/plan"
	"github.com/lastcall/lastcall/internal/record"
)

// podsFollowWithin is how long the news of pods is given to follow that of their Node's deletion, as a process
// that was frozen hears of both at once. A pod that is written as dead has been counted for good.
const podsFollowWithin = time.Second

// advance takes one look at an account, writes it if that is due, and drops it once nothing more can come.
func (b *Book) advance(a *account, at time.Time) {
	b.refresh(a, at)
	a.changed, a.wake = false, time.Time{}
	if a.pace.writing {
		return // its answer brings the next look
	}
	handedOver := a.left && !a.machine.deleted
	// Time in which this process was frozen is no sign that its writes are refused. Its successor may have begun the drain anew.
	a.unnamedFor, a.looked = a.unnamedFor+min(at.Sub(cmp.Or(a.looked, at)), time.Second), at
	unnamed := a.awaitsName() && a.unnamedFor < agreeWithin
	// Another tool's drain has no record, so only the open Terminations show whether it began under an earlier leader.
	unready := a.isLoading(at) || a.unread || unnamed || (a.isGuarded() && a.stored == nil && !b.swept)
	if unready && !handedOver {
		a.wake = at.Add(gatherFor / 2)
		return
	}

	t := a.render(at)
	a.closed = t.Status.Closed
	a.pace.note(t, at)
	due := a.pace.due(len(b.accounts), at.Sub(a.started))
	if settled := a.machine.learned.Add(podsFollowWithin); a.machine.deleted && !due.IsZero() {
		due = later(due, settled)
	}
	unwanted := a.stored == nil && (a.wasOverBeforeItOpened() || a.hasRival())
	refused := at.Before(b.store.pausedUntil)
	last := !a.closed.IsZero() && b.current[a.spec.Node] != a
	hopeless := refused || (a.pace.failures > 0 && at.Sub(a.closed) > followFor)
	switch {
	case handedOver:
		if !due.IsZero() && !refused && !unwanted && !unready {
			b.write(a, t)
		}
		b.drop(a)
	case last && (due.IsZero() || unwanted || hopeless), a.hasRival() && b.current[a.spec.Node] != a:
		b.drop(a)
	case refused:
		a.pace.failures, a.wake = max(a.pace.failures, 1), plan.Earliest(b.store.pausedUntil, a.nextLook(at))
	case unwanted:
		a.pace.pending = unchanged
	case !due.IsZero() && (!at.Before(due) || (last && a.pace.failures == 0 && a.pace.pending > urgent)):
		b.write(a, t)
	default:
		a.wake = plan.Earliest(due, a.nextLook(at))
	}
}

// wasOverBeforeItOpened reports a drain of which this process has seen nothing. Its Termination
// was written long ago, or has been deleted, or there was nobody to write one.
func (a *account) wasOverBeforeItOpened() bool {
	return len(a.pods) == 0 && a.isDrainOver() && a.opened.Sub(a.started) > followFor
}

// nextLook is for what changes with time alone, and for the Node of a drain that the reconciler no longer reports.
func (a *account) nextLook(at time.Time) time.Time {
	switch {
	case !a.closed.IsZero():
		return time.Time{}
	case a.isDrainOver() || at.Sub(a.machine.learned) <= catchUp || len(a.unlisted()) > 0 || a.recall.isUnderWay(at):
		return at.Add(time.Second)
	}
	return at.Add(time.Minute)
}

// write sends a Termination in the background.
func (b *Book) write(a *account, t *v1alpha1.Termination) {
	before := a.stored
	renamed := before != nil && before.Name != "" && before.Name != a.name
	if before != nil && !renamed {
		t.ObjectMeta = *before.DeepCopy()
	}
	t.TypeMeta = metav1.TypeMeta{APIVersion: v1alpha1.APIVersion, Kind: v1alpha1.TerminationKind}
	t.Name, t.ManagedFields, t.Status.Drainer = a.name, nil, b.self()
	b.label(t)
	a.pace.writing, a.pace.last, a.pace.since = true, t.Status.Observed, time.Time{}
	unanswered, claim := a.unanswered, a.claim()
	for _, written := range t.Status.Pods {
		a.pods[written.UID].writtenDead = written.Fate == v1alpha1.Died
	}

	go func() {
		objection := b.store.check(b.ctx, claim)
		if objection != nil {
			b.post(func() { b.heldBack(a, t, objection) })
			return
		}
		after, err := b.store.put(b.ctx, t)
		lost := false
		if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
			after, err = b.store.get(b.ctx, t.Name)
			// An earlier write of this process may have gone through without an answer.
			lost = err == nil && (after.Status.Drainer != b.self() || !unanswered.holds(after.Status.Observed))
		}
		if err == nil && !lost {
			b.Written(before, after)
		}
		if err == nil && renamed {
			b.remove(before.Name)
		}
		b.post(func() { b.answered(a, t, after, lost, err) })
	}()
}

// heldBack takes the end of a claim that no write has followed.
func (b *Book) heldBack(a *account, unsent *v1alpha1.Termination, why error) {
	a.pace.writing, a.changed = false, true
	switch {
	case errors.Is(why, errRival):
		a.rivalled, a.pace.failures = true, 0
	case errors.Is(why, errReconnect):
		a.reconnected, a.unnamedFor, a.pace.failures = true, agreeWithin-reconnectWithin, 0
	default:
		a.reconnected = false
		b.failed(a, unsent, why)
	}
}

// attempts is the time in which this process made writes that got no answer.
type attempts struct{ first, last time.Time }

func (t attempts) holds(observed time.Time) bool {
	return !observed.Before(t.first) && !observed.After(t.last)
}

// answered takes the end of a write. If it lost to another process's, after is that one's.
func (b *Book) answered(a *account, sent, after *v1alpha1.Termination, lost bool, err error) {
	a.pace.writing, a.changed = false, true
	if err != nil {
		a.unanswered = attempts{plan.Earliest(a.unanswered.first, sent.Status.Observed), sent.Status.Observed}
		b.failed(a, sent, err)
		return
	}
	a.stored, a.unread, a.unanswered = after, lost, attempts{}
	a.pace.stored, a.pace.failures = fingerprints{}, 0
	if after.Name == a.name {
		a.pace.stored = fingerprintsOf(after)
	}
	if !lost {
		a.pace.writes++
	} else if isControllers(after) && b.leavesToController(a) {
		b.drop(a)
	}
}

// leavesToController reports an agent whose drain is over, or a controller that may have lost its Lease.
// Neither must write over what the leader has stored, as that one follows the recovery.
func (b *Book) leavesToController(a *account) bool {
	if b.OwnNode != "" {
		return b.current[a.spec.Node] != a
	}
	return !b.Leads()
}

// isControllers reports a Termination that a controller wrote last. An agent's own from before a restart is not one.
func isControllers(t *v1alpha1.Termination) bool {
	return !strings.HasPrefix(t.Status.Drainer, string(record.Agent))
}

// refusedFor is how long no Termination is written once the CRD, or the right to write one, is found missing.
const refusedFor = time.Minute

func (b *Book) failed(a *account, sent *v1alpha1.Termination, err error) {
	a.pace.failures++
	problem := "cannot write a Termination yet"
	switch {
	case b.ctx.Err() != nil:
		return
	case apierrors.IsNotFound(err) && sent.ResourceVersion != "":
		// Someone has deleted it. It is made again, and what was told of it is not told twice.
		deleted := *a.stored
		deleted.ObjectMeta = metav1.ObjectMeta{}
		a.stored = &deleted
		return
	case apierrors.IsNotFound(err):
		problem, b.store.pausedUntil = "the Termination CRD is not installed, so no account of drains is kept", now().Add(refusedFor)
	case apierrors.IsForbidden(err):
		problem, b.store.pausedUntil = "not allowed to write Terminations, so no account of drains is kept", now().Add(refusedFor)
	}
	b.complain.Do(func() { b.Log.Warn(problem+"; carrying on", "node", a.spec.Node, "error", err) })
}

// self names this process in a Termination.
func (b *Book) self() string {
	if b.OwnNode != "" {
		return string(record.Agent) + "/" + b.Self
	}
	return string(record.Controller) + "/" + b.Self
}

// label sets Lastcall's labels, and keeps anyone else's.
func (b *Book) label(t *v1alpha1.Termination) {
	flag := map[bool]string{true: "true"}
	ours := map[string]string{
		v1alpha1.NodeLabel: t.Spec.Node, v1alpha1.KindLabel: t.Spec.Notice.Kind, v1alpha1.ReleaseLabel: b.releaseLabel(),
		v1alpha1.PoolLabel: t.Spec.Machine.Pool, v1alpha1.ZoneLabel: t.Spec.Machine.Zone, v1alpha1.InstanceTypeLabel: t.Spec.Machine.Type,
		v1alpha1.OpenLabel: flag[t.Status.Closed.IsZero()], v1alpha1.HarmedLabel: flag[t.Status.Harm.Summary != v1alpha1.NoHarm],
	}
	for key, value := range ours {
		metav1.SetMetaDataLabel(&t.ObjectMeta, key, v1alpha1.LabelValue(value))
	}
	maps.DeleteFunc(t.Labels, func(key, value string) bool {
		_, isOurs := ours[key]
		return isOurs && value == ""
	})
}
