package controller

import (
	"maps"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall/internal/clock"
	"github.com/lastcall/lastcall/internal/daemon/guard"
	"github.com/lastcall/lastcall/internal/daemon/reconciler"
)

// skewAnnotation has how far the cloud's clock is ahead of the API server's. With it, the next
// leader reads the deadlines of the drains that it inherits correctly, even if its queue does not answer.
const skewAnnotation = "lastcall.io/clock-skew"

// board is what a leader says in its Lease, and what a standby reads there.
type board struct {
	// guard is nil if there is none. running has the reconciler of the latest term.
	guard   *guard.Guard
	running atomic.Pointer[reconciler.Reconciler]
	// hasQueue says that the leader hears the cloud. Without a queue, nothing would ever correct an old skew.
	hasQueue bool
}

func (b *board) Publish() map[string]string {
	annotations := map[string]string{}
	if r := b.running.Load(); r != nil {
		maps.Copy(annotations, r.Publish())
	}
	if b.guard != nil {
		maps.Copy(annotations, b.guard.Publish())
	}
	if clock.KnowsSkew() {
		annotations[skewAnnotation] = clock.Skew().Round(time.Millisecond).String()
	}
	return annotations
}

func (b *board) Observe(annotations map[string]string) {
	if b.guard != nil {
		b.guard.Observe(annotations)
	}
	if skew, err := time.ParseDuration(annotations[skewAnnotation]); err == nil && b.hasQueue {
		clock.AssumeSkew(skew)
	}
}
