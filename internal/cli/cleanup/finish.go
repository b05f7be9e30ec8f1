package cleanup

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/lastcall/lastcall/drainer"
	"github.com/lastcall/lastcall/internal/policy"
	"github.com/lastcall/lastcall/internal/record"
)

// finishWithin covers a spot notice on each cloud, and ends before the chart's Job must.
const finishWithin = 3 * time.Minute

// Interrupted returns the drain that an uninstall has stopped, if the machine goes too soon for a person to finish it.
func Interrupted(node *corev1.Node, now time.Time) (drain drainer.Drain, found bool) {
	rec, err := record.Read(node)
	if err != nil || rec.Phase != record.Draining || rec.Paused {
		return drainer.Drain{}, false
	}
	for i := range rec.Notices {
		// The heartbeats have stopped. The last was sent at most a third of the timeout ago.
		if e := &rec.Notices[i]; e.Extendable() && e.Ends.IsZero() {
			e.Ends, e.Guessed = now.Add(e.Hold.Timeout/2), true
		}
	}
	decision := policy.Default().Decide(&rec, 0, now)
	drain = decision.Drain
	drain.Held = false // nobody is left to release the machine
	left := drain.Deadline.Sub(now)
	return drain, decision.Action == policy.Drain && decision.Notice.IsFromCloud() && left > 0 && left <= finishWithin
}

// Finish runs an interrupted drain to its end. self is the pod that this process runs in, if any.
func Finish(ctx context.Context, client rest.Interface, node string, drain drainer.Drain, self types.NamespacedName) error {
	ctx, cancel := context.WithTimeout(ctx, finishWithin+15*time.Second)
	defer cancel()
	// The release may have forbidden a second copy of a pod, and its settings have gone with it.
	rules := drainer.DefaultRules()
	rules.ReplaceFirst = false
	drain.OwnPod = self
	last, err := drainer.New(ctx, client, drainer.Options{Rules: rules, Node: node}).Run(ctx, node, drain)
	if errors.Is(err, context.DeadlineExceeded) || (err == nil && len(last.Leftovers) > 0) {
		return fmt.Errorf("its drain has ended, and these pods are still running: %s", namesOf(last.Leftovers))
	}
	return err
}

func namesOf(pods []*corev1.Pod) (names []string) {
	for _, pod := range pods {
		names = append(names, pod.Namespace+"/"+pod.Name)
	}
	return names
}
