package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastcall/lastcall/drainer"
	"github.com/lastcall/lastcall/internal/cli/cleanup"
	"github.com/lastcall/lastcall/internal/cli/console"
	"github.com/lastcall/lastcall/internal/cli/installed"
	"github.com/lastcall/lastcall/internal/cli/snapshot"
	"github.com/lastcall/lastcall/internal/kube"
)

// hooksReminder is for the part of an uninstall that is in the cloud, where the command has no rights.
const hooksReminder = "If you made AWS lifecycle hooks or turned on Azure terminate notifications for Lastcall, remove them. " +
	"Otherwise each scale-in waits for their timeout."

func (a *app) cleanup() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cleanup [NODE]",
		Short: "Undo what Lastcall did to nodes and pods, after an uninstall",
		Long: `Remove Lastcall's cordons, taints and annotations from every node, or from one. Give pods
that were being replaced back to their ReplicaSets, and delete placeholders. A node stays
cordoned if the cloud is about to take its machine. If that happens within three minutes,
its drain is finished first. Terminations are kept.

The chart runs this when it is uninstalled. It skips each node that an installed
agent or queue consumer still covers, such as one of another release.`,
		Args: optionalNode, ValidArgsFunction: a.completeNode,
	}
	output := outputFlag(cmd)
	force := cmd.Flags().Bool("force", false, "also clean up the nodes that an installed Lastcall still covers")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		results, err := a.cleanUp(cmd.Context(), nodeArgument(args), *force)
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
		skipped := slices.IndexFunc(results, func(r cleanup.Result) bool { return r.Outcome == cleanup.Skipped })
		if skipped >= 0 {
			a.out.Line(console.Plain.Text(fmt.Sprintf("%s skipped, as Lastcall is still installed (node/%s: %s). Uninstall it first, or give --force.",
				console.Count(counts[cleanup.Skipped], "node"), results[skipped].Node, results[skipped].Detail)))
		}
		if len(args) == 0 && counts[cleanup.Skipped] < len(results) {
			a.log.Line(console.Yellow.Text(hooksReminder))
		}
		return err
	}
	return cmd
}

// cleanUp goes on past a failure, so that one node holds up no other.
func (a *app) cleanUp(ctx context.Context, name string, force bool) ([]cleanup.Result, error) {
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
	var running installed.Installation
	if !force {
		running, err = cleanup.StillInstalled(ctx, client)
		if err != nil {
			return nil, err
		}
	}
	results := make([]cleanup.Result, len(nodes))
	var group errgroup.Group
	group.SetLimit(32)
	for i, node := range nodes {
		group.Go(func() error {
			results[i] = cleanup.Node(ctx, client, node, running)
			return nil
		})
	}
	errs := []error{group.Wait(), cleanup.Placeholders(ctx, client, name, running)}
	// With --force, a Lastcall that is still installed may be draining those nodes.
	if drains := interruptedDrains(nodes, results); len(drains) > 0 && !force {
		// The other nodes' pods do not wait for those drains.
		others := slices.Clone(results)
		for i := range drains {
			others[i].Outcome = cleanup.Skipped
		}
		errs = append(errs, cleanup.Pods(ctx, client, name, others), a.finishDrains(ctx, drains, results))
	}
	errs = append(errs, cleanup.Pods(ctx, client, name, results))
	for _, r := range results {
		if r.Outcome == cleanup.Failed {
			errs = append(errs, fmt.Errorf("restore node %s: %s", r.Node, r.Detail))
		}
	}
	return results, errors.Join(errs...)
}

// interruptedDrains gives each drain that has to be finished, by the index of its node.
func interruptedDrains(nodes []*corev1.Node, results []cleanup.Result) map[int]drainer.Drain {
	drains := map[int]drainer.Drain{}
	for i, node := range nodes {
		if drain, found := cleanup.Interrupted(node, time.Now()); found && results[i].Outcome == cleanup.Kept {
			drains[i] = drain
		}
	}
	return drains
}

// finishDrains runs them side by side. A drain that leaves pods behind does not fail the command,
// because running that again would not help them.
func (a *app) finishDrains(ctx context.Context, drains map[int]drainer.Drain, results []cleanup.Result) error {
	config, err := a.restConfig()
	if err != nil {
		return err
	}
	client, err := kube.Connect(config)
	if err != nil {
		return err
	}
	self := types.NamespacedName{Namespace: os.Getenv("POD_NAMESPACE"), Name: os.Getenv("POD_NAME")}
	var running sync.WaitGroup
	for i, drain := range drains {
		result := &results[i]
		a.log.Line(console.Plain.Text("Finishing the drain of node/" + result.Node + ", because its machine is about to go"))
		running.Go(func() {
			outcome := "its drain is finished"
			if err := cleanup.Finish(ctx, client, result.Node, drain, self); err != nil {
				outcome = err.Error()
			}
			result.Detail += "; " + outcome
		})
	}
	running.Wait()
	return nil
}
