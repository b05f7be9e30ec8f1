package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/lastcall/lastcall/internal/cleanup"
	"github.com/lastcall/lastcall/internal/console"
	"github.com/lastcall/lastcall/internal/snapshot"
)

func (a *app) cleanup() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cleanup [NODE]",
		Short: "Undo what Lastcall did to nodes and pods, after an uninstall",
		Long: `Undo what Lastcall did to every node, or to one, and give detached pods back to
their ReplicaSets. A node whose machine really is about to go stays cordoned.

The chart runs this when it is uninstalled. A Lastcall that still runs puts its
marks back for each notice that still stands.`,
		Args: optionalNode, ValidArgsFunction: a.completeNode,
	}
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		results, err := a.cleanUp(cmd.Context(), nodeArgument(args))
		if results == nil {
			return err
		}
		if *output == "json" {
			return errors.Join(err, console.JSON(a.out, results))
		}
		counts := map[cleanup.Outcome]int{}
		for _, r := range results {
			counts[r.Outcome]++
			if r.Outcome == cleanup.Restored || r.Outcome == cleanup.Kept {
				a.out.Line(console.Plain.Text("node/"+r.Node+" "+string(r.Outcome)+"  "), console.Dim.Text(r.Detail))
			}
		}
		a.out.Line(console.Plain.Text(fmt.Sprintf("%s: %d restored, %d kept, %d failed",
			console.Count(len(results), "node"), counts[cleanup.Restored], counts[cleanup.Kept], counts[cleanup.Failed])))
		return err
	}
	return cmd
}

// cleanUp goes on past a failure, so that one node holds up no other.
func (a *app) cleanUp(ctx context.Context, name string) ([]cleanup.Result, error) {
	client, err := a.client()
	if err != nil {
		return nil, err
	}
	nodes, err := snapshot.List[*corev1.Node](ctx, client, snapshot.Nodes.Named(name))
	if err != nil {
		return nil, err
	}
	if name != "" && len(nodes) == 0 {
		return nil, noSuchNode(name)
	}
	results := make([]cleanup.Result, len(nodes))
	var group errgroup.Group
	group.SetLimit(32)
	for i, node := range nodes {
		group.Go(func() error {
			results[i] = cleanup.Node(ctx, client, node)
			return nil
		})
	}
	errs := []error{group.Wait(), cleanup.Pods(ctx, client, name)}
	for _, r := range results {
		if r.Outcome == cleanup.Failed {
			errs = append(errs, fmt.Errorf("restore node %s: %s", r.Node, r.Detail))
		}
	}
	return results, errors.Join(errs...)
}
