package cleanup

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/lastcall/lastcall/drainer"
	"github.com/lastcall/lastcall/drainer/cluster"
	"github.com/lastcall/lastcall/drainer/plan"
	"github.com/lastcall/lastcall/internal/policy"
	"github.com/lastcall/lastcall/internal/record"
)

const (
	// finishWithin covers a spot notice on each cloud, and ends before the chart's Job must.
	finishWithin = 3 * time.Minute
	// shortestFinish is time to read the node's pods, and to evict them.
	shortestFinish = 5 * time.Second
)

// Interrupted returns the drain that an uninstall has stopped, if the machine goes too soon for a person to finish it.
func Interrupted(node *corev1.Node, now time.Time) (drain drainer.Drain, found bool) {
	rec, err := record.Read(node)
	if err != nil || rec.Phase != record.Draining || rec.Paused {
		return drainer.Drain{}, false
	}
	// The record's times are by the cloud's clock.
	skew := record.DrainerOf(node).Skew
	now = now.Add(skew)
	for i := range rec.Notices {
		// The heartbeats have stopped. The last was sent at most a third of the timeout ago.
		if e := &rec.Notices[i]; e.Extendable() && e.Ends.IsZero() {
			e.Ends = now.Add(e.Hold.Timeout / 2)
		}
	}
	decision := policy.Default().Decide(&rec, 0, now)
	drain = decision.Drain
	drain.Held = false // nobody is left to release the machine
	left := drain.Deadline.Sub(now)
	drain.Start, drain.Deadline = drain.Start.Add(-skew), drain.Deadline.Add(-skew)
	return drain, decision.Action == policy.Drain && decision.Notice.IsFromCloud() && left > 0 && left <= finishWithin
}

// Finish runs an interrupted drain until each pod has been told to stop. self is the pod that this process runs in, if any.
func Finish(ctx context.Context, client rest.Interface, node string, drain drainer.Drain, self types.NamespacedName) error {
	// The release may have forbidden a second copy of a pod, and its settings have gone with it.
	rules := drainer.DefaultRules()
	rules.ReplaceFirst = false
	drain.OwnPod = self
	// Every other pod's last call has passed by then, and this process may itself be on the machine.
	end := drain.Deadline.Add(-rules.MarginFor(drain) - 250*time.Millisecond)
	ctx, cancel := context.WithTimeout(ctx, max(time.Until(end), shortestFinish))
	defer cancel()

	last, err := drainer.New(ctx, client, drainer.Options{Rules: rules, Node: node}).Run(ctx, node, drain)
	var running []string
	for _, pod := range last.Leftovers {
		if !cluster.IsTerminating(pod) {
			running = append(running, cluster.NameOf(pod).String())
		}
	}
	if len(running) > 0 {
		return fmt.Errorf("these pods are still running: %s", strings.Join(running, ", "))
	}
	if errors.Is(err, context.DeadlineExceeded) && last.Awaits == plan.AwaitsPods {
		return nil
	}
	return err
}
