package drainer

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Run cordons a node and drains it, and returns the last plan, whose Leftovers are the
// pods that outlasted the deadline. It leaves the node cordoned, and does not take it out
// of load balancers. If the drain is called off, call [Readopt].
func (d *Drainer) Run(ctx context.Context, name string, drain Drain) (Plan, error) {
	options := metav1.PatchOptions{}
	if d.options.DryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	node, err := d.client.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, []byte(`{"spec":{"unschedulable":true}}`), options)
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
