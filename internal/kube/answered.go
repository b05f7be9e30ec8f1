package kube

import (
	"context"
	"time"
)

// UntilAnswered is for a request that must not begin once ctx has ended, but must not be cut off when it
// ends. Only the process that has written a change announces it, so a leader that steps down needs its answer.
func UntilAnswered(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if ctx.Err() == nil {
		ctx = context.WithoutCancel(ctx)
	}
	return context.WithTimeout(ctx, limit)
}
