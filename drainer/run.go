package drainer

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lastcall/lastcall/internal/kube"
)

// Run cordons a node and drains it, and returns the last plan, whose Leftovers are the
// pods that outlasted the deadline. It leaves the node cordoned, and does not take it out
// of load balancers. If the drain is called off, call [Readopt].
func (d *Drainer) Run(ctx context.Context, name string, drain Drain) (Plan, error) {
	patch := `{"spec":{"unschedulable":true}}`
	node, err := kube.Nodes.Get(ctx, d.client, "", name)
	if err == nil && !d.options.DryRun {
		node, err = kube.Nodes.Patch(ctx, d.client, name, types.MergePatchType, []byte(patch))
	}
	if err != nil {
		return Plan{}, fmt.Errorf("cordon node %s: %w", name, err)
	}
	defer d.Stop(name)

	changed := make(chan struct{}, 1)
	wake := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	for {
		plan := d.Step(node, drain, wake)
		if plan.Done {
			return plan, nil
		}
		var due <-chan time.Time
		if !plan.Wake.IsZero() {
			due = time.After(time.Until(plan.Wake))
		}
		select {
		case <-changed:
		case <-due:
		case <-ctx.Done():
			return plan, ctx.Err()
		}
	}
}
