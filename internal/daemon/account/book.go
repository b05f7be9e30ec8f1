// Package account writes one Termination for each drain, and follows its harm until the workloads have recovered.
//
// A [Book] hears of drains from the reconciler, and of pods from the drainer's watches. Each workload's
// pods become spans of time in which they served (workload.go), and replay.go works the harm out from
// those. So news may come late, as that of a machine's death does, and a drainer that takes over needs only
// the stored Termination and the pods' own timestamps (resume.go). No drain ever waits for any of it.
package account

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/lastcall/lastcall/api/v1alpha1"
	"github.com/lastcall/lastcall/drainer"
	"github.com/lastcall/lastcall/drainer/cluster"
	"github.com/lastcall/lastcall/drainer/plan"
	"github.com/lastcall/lastcall/internal/clock"
	"github.com/lastcall/lastcall/internal/record"
)

// Config is what a Book works with.
type Config struct {
	Client  rest.Interface
	Log     *slog.Logger
	Drainer *drainer.Drainer
	// Self is the name of this process's pod, and Release that of its installation.
	Self, Release string
	// OwnNode is set in an agent.
	OwnNode string
	// Leads is set in a controller. It reports whether that holds its Lease for certain.
	Leads func() bool
	// Node returns a Node as it was last seen, or nil.
	Node func(name string) *corev1.Node
	// Written is told of each write. before is nil for a new Termination.
	Written func(before, after *v1alpha1.Termination)
}

// Drain is what the reconciler knows of a drain after a step.
type Drain struct {
	Node   *corev1.Node
	Record record.Record
	// Notice is the one that the drain runs by, and Terms are what follows from it.
	Notice record.Entry
	Terms  plan.Drain
	Plan   plan.Plan
}

// Book keeps the accounts of the drains that this process runs. It is safe for concurrent use.
type Book struct {
	Config
	ctx   context.Context
	store *store
	// began is when this process could first drain.
	began time.Time

	// The inbox has its own lock, so that neither a watch nor a drain waits for the book's work.
	inboxMu sync.Mutex
	inbox   []func()
	signal  chan struct{}
	// open says that there is an account, so that pods are of interest.
	open atomic.Bool

	mu       sync.Mutex
	accounts map[string]*account // by the Termination's name
	// current has the account of each node's drain, and onNode those that follow the node's pods.
	current   map[string]*account
	onNode    cluster.Index[string, *account, *account]
	workloads map[cluster.Workload]*workload
	complain  rate.Sometimes
	// swept says that the Terminations which earlier drainers left open have been read.
	swept bool
	// deletedAt has when the latest Nodes were deleted, and sweepNow asks for a look at the open Terminations.
	deletedAt map[types.UID]time.Time
	sweepNow  chan struct{}
}

// Start returns a Book that works until ctx ends. It makes no request until there is a drain, or until [Book.Sweep].
func Start(ctx context.Context, c Config) *Book {
	b := &Book{
		Config: c, ctx: ctx, store: newStore(c.Client), began: now(), signal: make(chan struct{}, 1),
		accounts: map[string]*account{}, current: map[string]*account{},
		onNode: cluster.Index[string, *account, *account]{}, workloads: map[cluster.Workload]*workload{},
		complain:  rate.Sometimes{Interval: 10 * time.Minute},
		deletedAt: map[types.UID]time.Time{}, sweepNow: make(chan struct{}, 1),
	}
	c.Drainer.SetWatcher(watcher{b})
	go b.run()
	return b
}

// Track is called by a node's drainer after each step.
func (b *Book) Track(d Drain) {
	b.open.Store(true)
	at := now()
	b.post(func() { b.accountFor(d, at).track(d, at) })
}

// End says that a node's drain is over, and the node back in service. Its workloads are followed on.
func (b *Book) End(node string) {
	at := now()
	b.post(func() {
		if a := b.current[node]; a != nil {
			b.end(a, at)
		}
	})
}

// Leave says that this process is no longer a node's drainer. If that is because the Node is
// gone, its workloads are followed on. Otherwise the account is the next drainer's.
func (b *Book) Leave(node string) {
	b.post(func() {
		if a := b.current[node]; a != nil {
			delete(b.current, node)
			a.left, a.changed = true, true
			b.passOn(a)
		}
	})
}

// Harm is that of a node's drain so far, whether or not it has been written. It is zero if there is no such drain.
func (b *Book) Harm(node string) v1alpha1.Harm {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.readInbox()
	a := b.current[node]
	if a == nil {
		return v1alpha1.Harm{}
	}
	b.refresh(a, now())
	return a.render(now()).Status.Harm
}

// Busy reports that there is news which the next drainer could not work out, and that it is about to be written.
func (b *Book) Busy() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.readInbox()
	defer b.rouse()
	for _, a := range b.accounts {
		if a.changed {
			b.advance(a, now())
		}
		if a.pace.isBusy() {
			return true
		}
	}
	return false
}

// now is by the API server's clock, and not the cloud's, so that it goes with the pods' timestamps.
func now() time.Time { return local(clock.Now()) }

// local converts a time from the cloud's clock.
func local(t time.Time) time.Time {
	if t.IsZero() {
		return time.Time{}
	}
	return record.Stamp(t.Add(-clock.Skew()))
}

// post has the book's own goroutine do something, with b.mu held.
func (b *Book) post(do func()) {
	b.inboxMu.Lock()
	b.inbox = append(b.inbox, do)
	b.inboxMu.Unlock()
	b.rouse()
}

// rouse has the book's goroutine look at every account that has changed.
func (b *Book) rouse() {
	select {
	case b.signal <- struct{}{}:
	default:
	}
}

func (b *Book) readInbox() {
	b.inboxMu.Lock()
	news := b.inbox
	b.inbox = nil
	b.inboxMu.Unlock()
	for _, do := range news {
		do()
	}
}

// lookEvery is the longest that an open book sleeps, so that it can tell when it has been frozen.
const lookEvery = time.Second

func (b *Book) run() {
	for {
		began := time.Now()
		wake, rest := b.advanceAll()
		open := b.open.Load()
		if open {
			wake = plan.Earliest(wake, now().Add(lookEvery))
		}
		var due <-chan time.Time
		if !wake.IsZero() {
			due = time.After(wake.Sub(now()))
		}
		time.Sleep(rest)
		select {
		case <-b.signal:
		case <-due:
		case <-b.ctx.Done():
			return
		}
		if open {
			b.noteStandstill(time.Since(began))
		}
	}
}

// advanceAll returns when an account next needs a look, and how long to let news gather first.
// That grows with the number of drains, so that a mass reclaim's processor time goes to its evictions.
func (b *Book) advanceAll() (wake time.Time, rest time.Duration) {
	b.mu.Lock()
	b.readInbox()
	accounts := slices.Collect(maps.Values(b.accounts))
	b.mu.Unlock()
	for _, a := range accounts {
		b.mu.Lock()
		b.readInbox()
		due := a.changed || (!a.wake.IsZero() && !now().Before(a.wake))
		if due && b.accounts[a.name] == a {
			b.advance(a, now())
		}
		wake = plan.Earliest(wake, a.wake)
		b.mu.Unlock()
	}
	return wake, min(50*time.Millisecond+time.Duration(len(accounts))*5*time.Millisecond, time.Second)
}

// watcher takes the drainer's news. All that it needs of the snapshot is read at once.
type watcher struct{ b *Book }

func (w watcher) PodChanged(s *cluster.Snapshot, pod *corev1.Pod, deleted bool) {
	if w.b.open.Load() {
		seen := sight(s, pod, deleted)
		w.b.post(func() { w.b.notePod(seen) })
	}
}

func (w watcher) WorkloadChanged(s *cluster.Snapshot, key cluster.Workload) {
	if w.b.open.Load() {
		spec := specOf(s, key)
		w.b.post(func() {
			if followed := w.b.workloads[key]; followed != nil && followed.listed {
				followed.setSpec(spec)
			}
		})
	}
}
