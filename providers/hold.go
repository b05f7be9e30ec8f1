package providers

import (
	"context"
	"errors"
	"time"
)

// Hold is a cloud waiting for an answer: a lifecycle hook, or an event to approve.
type Hold struct {
	// Ref is what the provider needs in order to answer, such as a hook's name.
	// It comes back from an annotation that a kubelet can write, so it must never
	// decide which machine is acted on.
	Ref map[string]string `json:"ref,omitempty"`
	// Timeout is how long the cloud waits after the notice and after each extension.
	// It is zero for a hold that cannot be extended, whose notice gives the deadline.
	Timeout time.Duration `json:"timeout,omitempty"`
	// Limit is the longest that extensions can keep the hold, in all.
	Limit time.Duration `json:"limit,omitempty"`
	// Shared lists the other machines that the same answer would release.
	Shared []string `json:"shared,omitempty"`
}

// Outcome is the answer that ends a hold.
type Outcome string

// The outcomes. A cloud that cannot abandon does nothing when asked to.
const (
	Continue Outcome = "continue"
	Abandon  Outcome = "abandon"
)

// Holder answers holds. Callers retry every error but [ErrGone] and [ErrDenied].
type Holder interface {
	// Extend restarts the timeout of the notice's hold. It is called only where there is one.
	Extend(ctx context.Context, machine string, n Notice) error
	// Release lets the cloud go ahead.
	Release(ctx context.Context, machine string, n Notice, outcome Outcome) error
}

var (
	// ErrGone means that the cloud no longer waits: the hold was answered, or ran out.
	ErrGone = errors.New("the cloud no longer waits for an answer")
	// ErrDenied means that this identity may not answer. The wrapping error names the permission.
	ErrDenied = errors.New("not permitted")
)
