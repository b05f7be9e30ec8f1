package queue

import (
	"context"
	"errors"

	"github.com/lastcall/lastcall/providers"
	"github.com/lastcall/lastcall/providers/gcp"
)

func (q *queue) Extend(context.Context, string, providers.Notice) error {
	return errors.New("a graceful shutdown cannot be extended")
}

// Release ends a graceful shutdown. It acts only on a VM that is being stopped or
// deleted already, and takes which of the two from the API, never from the notice.
func (q *queue) Release(ctx context.Context, machine string, n providers.Notice, outcome providers.Outcome) error {
	if outcome != providers.Continue {
		return nil
	}
	m, err := gcp.ParseMachine(machine)
	if err != nil {
		return err
	}
	vm, err := q.compute.get(ctx, m)
	if err == nil {
		if vm.ID != n.Instance || vm.Status != gcp.PendingStop {
			return providers.ErrGone
		}
		err = q.compute.finish(ctx, m, vm)
	}
	if errors.Is(err, errNoInstance) {
		return providers.ErrGone
	}
	return err
}
