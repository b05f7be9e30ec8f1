package record

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v4"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/lastcall/lastcall/internal/clock"
	"github.com/lastcall/lastcall/internal/kube"
	"github.com/lastcall/lastcall/internal/kube/watch"
)

// writeLimit is how long a Node write may hold up the evictions that follow it.
const writeLimit = 5 * time.Second

// Writer keeps one Node's record and marks written. A drain does not wait for that: while the
// Node cannot be written, the Writer holds a draft to go on from. It is not safe for concurrent use.
type Writer struct {
	client rest.Interface
	dryRun bool
	// node is the newest that the watch or a write has shown.
	node *corev1.Node
	// decoded is the record in the annotation decodedFrom.
	decoded     Record
	decodedFrom string
	// draft is a record that could not be written, and base the annotation that it grew from.
	draft *Record
	base  string
	// told is the latest record that was announced without being written.
	told *Record
	// unanswered are the records that were sent with no verdict, each with the one before it.
	unanswered map[string]Record
	// shown are the conditions that were last set.
	shown *Conditions

	failing bool
	retries backoff.BackOff
	retryAt time.Time
}

// Result says whether a Node has the record that it should.
type Result int

// The results.
const (
	Stored   Result = iota
	Unstored        // try again at [Writer.RetryAt]
	Outdated        // the Node had changed, and has been read afresh: work the record out again
)

// Change is a step from one record to another. Writes are guarded by resourceVersion, so only one
// process is given each, and that one announces it.
type Change struct {
	Before, After Record
	// Written are the phases that this process has put on the Node with it. It may have announced
	// them before, from a draft whose write was refused, and so may another process.
	Written []Phase
}

// Saved is how a Save ended. Err is worth logging, even if the record is stored.
type Saved struct {
	Result  Result
	Changes []Change
	Err     error
}

// NewWriter returns a Writer for a Node. In a dry run it writes nothing.
func NewWriter(client rest.Interface, node *corev1.Node, dryRun bool) *Writer {
	return &Writer{client: client, node: node, dryRun: dryRun, retries: backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(50*time.Millisecond), backoff.WithMaxInterval(time.Second),
		backoff.WithRandomizationFactor(0.2), backoff.WithMaxElapsedTime(0))}
}

// Observe takes the Node as the watch has it.
func (w *Writer) Observe(cached *corev1.Node) { w.node = watch.Newer(cached, w.node) }

// Node is the Node as it is, as far as is known.
func (w *Writer) Node() *corev1.Node { return w.node }

// HasDraft reports a record that is still to be written.
func (w *Writer) HasDraft() bool { return w.draft != nil }

// HasFailed reports a draft whose last write failed, and not only because the Node had changed.
func (w *Writer) HasFailed() bool { return w.draft != nil && w.failing }

// IsInDrain reports whether the record on the Node, and not only a draft, has a drain.
func (w *Writer) IsInDrain() bool {
	rec, _ := w.stored() // an unreadable record has no phase
	return rec.Phase.InDrain()
}

// RetryAt is when the next write may be tried, after one that failed.
func (w *Writer) RetryAt() time.Time { return w.retryAt }

// Record returns the draft, unless another process has written since. It is empty after an error.
func (w *Writer) Record() (Record, error) {
	if w.draft != nil && w.base == w.node.Annotations[Annotation] {
		return w.draft.Clone(), nil
	}
	w.draft = nil
	return w.stored()
}

// stored decodes the Node's record once for each change, as a drain has many passes.
func (w *Writer) stored() (Record, error) {
	if text := w.node.Annotations[Annotation]; text == "" || text != w.decodedFrom {
		rec, err := Read(w.node)
		if err != nil {
			return rec, err
		}
		w.decoded, w.decodedFrom = rec, text
	}
	return w.decoded.Clone(), nil
}

// Save writes the record and the marks, if they differ from the Node's.
func (w *Writer) Save(ctx context.Context, rec *Record, marks Marks) Saved {
	before, unreadable := w.stored()
	if unreadable != nil && len(rec.Notices) == 0 {
		return Saved{} // there is nothing to put in its place
	}
	var saved Saved
	if earlier, applied := w.unanswered[w.node.Annotations[Annotation]]; applied {
		// The write went through after all, so it falls to this process to announce it.
		saved.Changes, w.unanswered = []Change{w.written(earlier, before)}, nil
	}
	// What was changed on the Node is what the stored record says, whatever a draft hoped.
	rec.Changed = before.Changed
	next, err := rec.Apply(w.node, marks)
	switch {
	case err == nil && !Differs(w.node, next):
		w.draft = nil
		return saved
	case w.dryRun:
		saved.Changes = append(saved.Changes, w.announceDraft(before, *rec))
		return saved
	case clock.Now().Before(w.retryAt):
		w.keepDraft(*rec)
		saved.Result, w.failing = Unstored, true
		return saved
	case errors.Is(unreadable, ErrNewer):
		err = unreadable
	case err == nil:
		next, saved.Err, err = w.writeWhatIsAllowed(ctx, rec, before, next)
	}
	if err != nil {
		return w.failed(ctx, saved, Change{Before: before, After: *rec}, next, err)
	}
	saved.Changes = append(saved.Changes, w.written(before, *rec))
	w.draft, w.told, w.unanswered = nil, nil, nil
	return saved
}

// writeWhatIsAllowed returns the Node that it last sent. Some clusters forbid taints, and the
// record and the cordon are worth having without.
func (w *Writer) writeWhatIsAllowed(ctx context.Context, rec *Record, before Record, next *corev1.Node) (sent *corev1.Node, refusal, err error) {
	err = w.write(ctx, next)
	if err == nil {
		w.retries.Reset()
	}
	if !isRefusal(err) {
		return next, nil, err
	}
	refusal = err
	defer w.backOff()
	rec.Changed.OutOfService = before.Changed.OutOfService
	next, err = rec.Store(next)
	if err != nil {
		return next, refusal, err
	}
	next.Spec.Taints = w.node.Spec.Taints
	return next, refusal, w.write(ctx, next)
}

// failed keeps a record that was not written, or may not have been.
func (w *Writer) failed(ctx context.Context, saved Saved, c Change, sent *corev1.Node, err error) Saved {
	final, conflict := isRefusal(err) || errors.Is(err, ErrNewer), apierrors.IsConflict(err)
	if !final && !conflict && (c.After.Phase != c.Before.Phase || c.After.Blocked != c.Before.Blocked) {
		if w.unanswered == nil {
			w.unanswered = map[string]Record{}
		}
		w.unanswered[sent.Annotations[Annotation]] = c.Before
	}
	w.keepDraft(c.After)
	if final {
		// It never will be written, so there is no reason to wait with the announcement.
		saved.Changes = append(saved.Changes, w.announceDraft(c.Before, c.After))
	}
	if conflict {
		changed := w.refresh(ctx)
		if changed {
			saved.Result, w.failing = Outdated, false
			return saved
		}
	}
	w.backOff()
	saved.Result, saved.Err, w.failing = Unstored, err, true
	return saved
}

func isRefusal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}

// change starts from the last record that was announced.
func (w *Writer) change(before, after Record) Change {
	if w.told != nil {
		before = *w.told
	}
	return Change{Before: before, After: after.Clone()}
}

// written is the change that a write has made to the Node's record.
func (w *Writer) written(before, after Record) Change {
	c := w.change(before, after)
	c.Written = before.Phase.Passed(after.Phase)
	return c
}

func (w *Writer) keepDraft(rec Record) {
	w.draft, w.base = new(rec.Clone()), w.node.Annotations[Annotation]
}

func (w *Writer) announceDraft(before, draft Record) Change {
	w.keepDraft(draft)
	change := w.change(before, draft)
	w.told = w.draft
	return change
}

// ShowConditions sets the Node's conditions, and reports whether that is done. The same ones are
// set only once, so that two processes with different settings do not take turns.
func (w *Writer) ShowConditions(ctx context.Context, condition Conditions) (done bool, err error) {
	if w.draft != nil || w.dryRun || (w.shown != nil && *w.shown == condition) {
		return true, nil
	}
	if w.shown == nil && clock.Now().Before(w.retryAt) {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, writeLimit)
	defer cancel()
	err = w.adopt(Show(ctx, w.client, w.node, condition))
	if err != nil && !isRefusal(err) {
		w.shown = nil
		w.backOff()
		return false, err
	}
	w.shown = &condition
	return true, nil
}

// ForgetConditions is for a time in which another process sets them.
func (w *Writer) ForgetConditions() { w.shown = nil }

func (w *Writer) write(ctx context.Context, next *corev1.Node) error {
	ctx, cancel := kube.UntilAnswered(ctx, writeLimit)
	defer cancel()
	return w.adopt(Save(ctx, w.client, w.node, next))
}

// refresh reads the Node past the watch, and reports whether it had changed.
func (w *Writer) refresh(ctx context.Context) (changed bool) {
	ctx, cancel := context.WithTimeout(ctx, writeLimit)
	defer cancel()
	version := w.node.ResourceVersion
	err := w.adopt(kube.Nodes.Get(ctx, w.client, "", w.node.Name))
	return err == nil && w.node.ResourceVersion != version
}

func (w *Writer) adopt(node *corev1.Node, err error) error {
	if err != nil {
		return err
	}
	if node.UID != w.node.UID {
		return errors.New("the node was deleted, and another has its name")
	}
	w.node = node
	return nil
}

func (w *Writer) backOff() { w.retryAt = clock.Now().Add(w.retries.NextBackOff()) }
