package account

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v4"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/lastcall/lastcall/drainer/cluster"
	"github.com/lastcall/lastcall/internal/kube"
)

// A pod that is deleted while no drainer watches leaves no object to read. But the API server keeps the changes
// of the last 75 s or more, for watches that resume. So an account that has missed something asks for those.

const (
	// recallFor is how long it keeps asking. After that the changes are no longer kept.
	recallFor = time.Minute
	// recallsAtOnce bounds the watches that a new leader opens in a mass reclaim.
	recallsAtOnce = 16
	// recallAttempts is how often it asks for a pod of which it hears nothing. A watch that is cut off late looks like a whole one.
	recallAttempts = 3
)

// recall is an account's search for what it has missed.
type recall struct {
	// wanted asks for one, and began is when the latest did.
	wanted   bool
	began    time.Time
	asking   bool
	attempts int
	// taken is when it last added pods, whose workloads may have yet to be listed.
	taken time.Time
	// found has each deleted pod's changes, oldest first, until they are taken in.
	found [][]sighting
	// siblingsOf are the workloads whose pods on other nodes have been asked for, and siblingsAsked counts the searches under way.
	siblingsOf    []cluster.Workload
	siblingsAsked int
}

func (r recall) isUnderWay(at time.Time) bool {
	return r.wanted || ((r.asking || len(r.found) > 0) && at.Sub(r.began) < recallFor)
}

// recallMissed takes in what has been found, and asks for more if a pod has gone without a word since.
func (b *Book) recallMissed(a *account, at time.Time) {
	r := &a.recall
	// What an earlier drainer has stored comes first.
	if a.listed && a.stored != nil && !a.unread {
		for _, changes := range r.found {
			b.takeRecalled(a, changes)
			r.taken = at
		}
		r.found = nil
	}
	for _, p := range a.pods {
		again := !p.recalled && !r.asking && len(r.found) == 0 && r.attempts < recallAttempts && at.Sub(p.removed) < recallFor
		r.wanted = r.wanted || (p.wentUnseen(at) && (p.removed.After(r.began) || again))
	}
	if r.wanted && !r.asking {
		r.wanted, r.asking, r.began, r.attempts = false, true, at, r.attempts+1
		go b.askForChanges(a, a.spec.Node)
	}
}

func (b *Book) askForChanges(a *account, node string) {
	ctx, cancel := context.WithTimeout(b.ctx, recallFor)
	defer cancel()
	found, err := persist(ctx, func(ctx context.Context) ([][]sighting, error) {
		return b.store.deletedPods(ctx, "", "spec.nodeName="+node)
	})
	if err != nil && b.ctx.Err() == nil {
		b.Log.Debug("cannot ask for the pods that were deleted unseen", "node", node, "error", err)
	}
	b.post(func() { a.recall.asking, a.recall.found, a.changed = false, append(a.recall.found, found...), true })
}

// persist repeats a read until the API server gives a verdict on it, or ctx ends.
func persist[T any](ctx context.Context, read func(context.Context) (T, error)) (T, error) {
	pauses := backoff.NewExponentialBackOff(backoff.WithMaxInterval(4*time.Second), backoff.WithMaxElapsedTime(0))
	return backoff.RetryWithData(func() (T, error) {
		answer, err := read(ctx)
		if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsResourceExpired(err) {
			err = backoff.Permanent(err)
		}
		return answer, err
	}, backoff.WithContext(pauses, ctx))
}

// takeRecalled fills in the timeline of one deleted pod. What was seen as it happened stands.
func (b *Book) takeRecalled(a *account, changes []sighting) {
	last := changes[len(changes)-1]
	p := a.pods[last.UID]
	if p == nil {
		if !b.hasMissed(a, changes) {
			return
		}
		p = b.follow(a, last.UID, last.Namespace, last.Name, cluster.WorkloadOf(last.Pod))
	} else if p.removed.IsZero() {
		return // the watch has yet to find it gone, and will ask again
	}
	uncounted := (p.Withdrawn.IsZero() || p.foundEnded) && p.Missing.Start.IsZero()
	p.recall(changes)
	if w := a.workloads[p.workload]; w != nil {
		w.recall(p, changes, uncounted)
	}
}

// hasMissed reports a pod that left during this drain, and of which no account knows.
func (b *Book) hasMissed(a *account, changes []sighting) bool {
	i := slices.IndexFunc(changes, func(seen sighting) bool { return cluster.IsTerminating(seen.Pod) })
	if i < 0 || a.inherited.omittedPods > 0 || !a.concerns(changes[i], nil) {
		return false
	}
	for other := range b.onNode[a.spec.Node] {
		if other.pods[changes[i].UID] != nil {
			return false
		}
	}
	return a.wasUnderWayAt(changes[i].withdrawn().Time)
}

// deletedPods returns the changes that the API server still has of the pods that were deleted, and that a field selector matches.
func (s *store) deletedPods(ctx context.Context, namespace, fields string) (found [][]sighting, err error) {
	select {
	case s.recalls <- struct{}{}:
		defer func() { <-s.recalls }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	// Only its refusal of a version that is too old says which is the oldest that it has. In
	// a busy cluster that moves on meanwhile, so each further attempt leaves a wider margin.
	since := uint64(1)
	for _, margin := range []uint64{0, 100, 1000, 10000, 0} {
		found, err = s.deletedSince(ctx, namespace, fields, since)
		oldest, told := oldestVersion(err)
		if !told {
			break
		}
		since = oldest + margin
	}
	return found, err
}

func oldestVersion(refusal error) (oldest uint64, told bool) {
	if !apierrors.IsResourceExpired(refusal) {
		return 0, false
	}
	var asked uint64
	_, err := fmt.Sscanf(refusal.Error(), "too old resource version: %d (%d)", &asked, &oldest)
	return oldest, err == nil
}

func (s *store) deletedSince(ctx context.Context, namespace, fields string, version uint64) (found [][]sighting, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	const lasts = 2 * time.Second
	options := metav1.ListOptions{
		Watch: true, FieldSelector: fields, ResourceVersion: strconv.FormatUint(version, 10), TimeoutSeconds: new(int64(lasts / time.Second)),
	}
	began := time.Now()
	changes, err := kube.Pods.In(s.client.Get(), namespace).VersionedParams(&options, metav1.ParameterCodec).MaxRetries(0).Watch(ctx)
	if err != nil {
		return nil, err
	}
	defer changes.Stop()
	byPod := map[string][]sighting{}
	for change := range changes.ResultChan() {
		pod, isPod := change.Object.(*corev1.Pod)
		if !isPod {
			return nil, apierrors.FromObject(change.Object)
		}
		cluster.TrimPod(pod)
		uid, deleted := string(pod.UID), change.Type == watch.Deleted
		byPod[uid] = append(byPod[uid], sighting{Pod: pod, at: now(), deleted: deleted, onDraining: true})
		if deleted {
			found = append(found, byPod[uid])
		}
	}
	// client-go gives no error for a watch that is cut off.
	if time.Since(began) < lasts || ctx.Err() != nil {
		return nil, fmt.Errorf("the watch of the pods with %s ended early", fields)
	}
	return found, nil
}
