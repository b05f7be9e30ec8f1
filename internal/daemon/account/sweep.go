package account

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastcall/lastcall/api/v1alpha1"
	"github.com/lastcall/lastcall/internal/record"
)

const (
	// Terminations are kept for keepFor, and only the newest keepAtMost.
	keepFor    = 30 * 24 * time.Hour
	keepAtMost = 5000

	adoptEvery, pruneEvery = time.Minute, time.Hour
	retryAfter             = 2 * time.Second
)

// Sweep takes up the open Terminations that no drainer will. The controller then goes on looking for
// such, and deletes the old ones, until the Book's context ends. Call it once the Nodes are known.
func (b *Book) Sweep() {
	if node := b.Node(b.OwnNode); b.OwnNode != "" && (node == nil || node.Annotations[record.Annotation] == "") {
		return // it has never had a notice
	}
	var pruned time.Time
	for pause := retryAfter; ; pause = min(2*pause, adoptEvery) {
		awaited, err := b.adoptAll()
		done := (err == nil && !awaited) || apierrors.IsNotFound(err) || apierrors.IsForbidden(err)
		if err == nil || done {
			b.post(func() { b.swept = true })
		}
		if done && b.OwnNode != "" {
			return
		}
		if done {
			pause = adoptEvery
		}
		if err == nil && b.OwnNode == "" && time.Since(pruned) > pruneEvery {
			pruned = time.Now()
			b.prune()
		}
		select {
		case <-time.After(pause):
		case <-b.sweepNow:
			time.Sleep(halfSecond) // so that the deletions of one moment share a list
		case <-b.ctx.Done():
			return
		}
	}
}

// NodeDeleted is called in a controller. If an agent was draining the node, it has gone too. Its Termination
// is adopted at once, while the API server still knows what became of the pods.
func (b *Book) NodeDeleted(node *corev1.Node) {
	at := now()
	b.post(func() {
		maps.DeleteFunc(b.deletedAt, func(_ types.UID, deleted time.Time) bool { return at.Sub(deleted) > 2*adoptEvery })
		b.deletedAt[node.UID] = at
		if len(b.onNode[node.Name]) == 0 {
			b.sweepSoon()
		}
	})
}

func (b *Book) sweepSoon() {
	select {
	case b.sweepNow <- struct{}{}:
	default:
	}
}

func (b *Book) releaseLabel() string { return strings.ReplaceAll(b.Release, "/", ".") }

// adoptAll reports whether it has left one to a drainer that has yet to take it up. That drain may end first.
func (b *Book) adoptAll() (awaited bool, err error) {
	selector := labels.Set{v1alpha1.OpenLabel: "true", v1alpha1.ReleaseLabel: v1alpha1.LabelValue(b.releaseLabel())}
	if b.OwnNode != "" {
		selector[v1alpha1.NodeLabel] = v1alpha1.LabelValue(b.OwnNode)
	}
	list, err := b.store.list(b.ctx, selector.String())
	if err != nil {
		return false, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	defer b.rouse()
	b.readInbox()
	for i := range list.Items {
		awaited = b.adopt(&list.Items[i]) || awaited
	}
	return awaited, nil
}

// adopt follows an open Termination whose Node is gone, or back in service.
func (b *Book) adopt(t *v1alpha1.Termination) (awaited bool) {
	i := slices.IndexFunc(t.Status.Phases, func(p v1alpha1.Phase) bool { return p.Name == string(record.Draining) })
	controllers := b.OwnNode != "" && isControllers(t)
	if i < 0 || controllers || b.holds(t) {
		return false
	}
	started, at := t.Status.Phases[i].Time, now()
	if a := b.current[t.Spec.Node]; a != nil && a.goesOnFrom(t) {
		b.rename(a, t.Name)
		a.takeOver(t, t.Status.Phases[i])
		b.backdate(a, local(started))
		return false
	}
	node := b.Node(t.Spec.Node)
	exists := node != nil && node.UID == t.Spec.NodeUID
	ended := at
	if exists {
		written, err := record.Read(node)
		if err != nil || written.Started.Equal(started) {
			return true // its drainer will come to it
		}
		if written.Started.After(started) {
			ended = earlier(at, local(written.Started))
		}
	}
	a := b.add(t.Name, earlier(local(started), at), t.Spec, at)
	a.takeOver(t, t.Status.Phases[i])
	a.recall.wanted = at.Sub(t.Status.Observed) < followFor
	if exists {
		b.end(a, ended)
	}
	return false
}

// takeOver has an account go on from a stored Termination, which it reads at its next look.
func (a *account) takeOver(t *v1alpha1.Termination, draining v1alpha1.Phase) {
	a.phases, a.changed = []v1alpha1.Phase{draining}, true
	a.stored, a.unread, a.agreed, a.pace.stored = t, true, true, fingerprintsOf(t)
}

// holds reports a Termination that has an account, which may be about to give it another name.
func (b *Book) holds(t *v1alpha1.Termination) bool {
	for a := range b.onNode[t.Spec.Node] {
		if a.name == t.Name || (a.stored != nil && a.stored.Name == t.Name) {
			return true
		}
	}
	return false
}

// goesOnFrom reports another tool's drain that this leader came upon before it had read its predecessor's account of it.
func (a *account) goesOnFrom(t *v1alpha1.Termination) bool {
	return a.isGuarded() && t.Spec.Notice.Kind == string(record.Eviction) && t.Spec.NodeUID == a.spec.NodeUID && a.stored == nil && a.pace.last.IsZero()
}

// prune deletes the Terminations that are too old, or too many, whichever release wrote them.
func (b *Book) prune() {
	var all []kept
	for next := ""; ; {
		page, err := b.store.listMetadata(b.ctx, v1alpha1.ReleaseLabel, next)
		if err != nil {
			b.Log.Warn("cannot list the old Terminations", "error", err)
			return
		}
		for _, item := range page.Items {
			all = append(all, keptOf(item.ObjectMeta))
		}
		if next = page.Continue; next == "" {
			break
		}
	}
	for _, name := range expired(all, now()) {
		removed := b.remove(name)
		if !removed {
			return
		}
	}
}

func (b *Book) remove(name string) (removed bool) {
	err := b.store.delete(b.ctx, name)
	if err != nil && !apierrors.IsNotFound(err) {
		b.Log.Warn("cannot delete an old Termination", "name", name, "error", err)
		return false
	}
	return true
}

// kept is a stored Termination, and when the last thing in it happened.
type kept struct {
	name string
	at   time.Time
	open bool
}

// keptOf goes by the digest, as a Termination that is restored from a backup is created anew.
func keptOf(meta metav1.ObjectMeta) kept {
	k := kept{name: meta.Name, at: meta.CreationTimestamp.Time, open: meta.Labels[v1alpha1.OpenLabel] != ""}
	var digest v1alpha1.Digest
	err := json.Unmarshal([]byte(meta.Annotations[v1alpha1.DigestAnnotation]), &digest)
	if err == nil && len(digest.Phases) > 0 {
		k.at = digest.Phases[len(digest.Phases)-1].Time
	}
	return k
}

// expired names those to delete. A drain can be blocked for weeks, so an open one is kept for twice as long.
func expired(all []kept, at time.Time) (names []string) {
	slices.SortFunc(all, func(x, y kept) int { return y.at.Compare(x.at) })
	for i, k := range all {
		age := at.Sub(k.at)
		if age > 2*keepFor || (!k.open && (age > keepFor || i >= keepAtMost)) {
			names = append(names, k.name)
		}
	}
	return names
}
