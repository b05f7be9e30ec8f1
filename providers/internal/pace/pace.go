// Package pace spaces out polls.
package pace

import (
	"context"
	"time"
)

// Until returns at t, or when ctx ends.
func Until(ctx context.Context, t time.Time) {
	ctx, cancel := context.WithDeadline(ctx, t)
	defer cancel()
	<-ctx.Done()
}
