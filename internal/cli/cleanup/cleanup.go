// Package cleanup takes Lastcall's marks off a cluster from which it has been removed.
//
// It undoes only what a node's record says that Lastcall did, and leaves a node cordoned
// if its machine really is about to go. finish.go ends such a node's drain.
// It does not touch a node that a running Lastcall looks after, or that node's pods.
// Running it twice changes nothing more.
package cleanup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"

	"github.com/lastcall/lastcall/drainer"
	"github.com/lastcall/lastcall/drainer/cache"
	"github.com/lastcall/lastcall/drainer/cluster"
	"github.com/lastcall/lastcall/internal/cli/installed"
	"github.com/lastcall/lastcall/internal/logind"
	"github.com/lastcall/lastcall/internal/policy"
	"github.com/lastcall/lastcall/internal/record"
	"github.com/lastcall/lastcall/providers"
)

// overdue is how long a Ready node may outlast a deadline before the notice is taken for over.
const overdue = time.Hour

// Outcome is what became of a node.
type Outcome string

// The outcomes.
const (
	Untouched Outcome = "untouched" // it had no marks
	Restored  Outcome = "restored"
	Kept      Outcome = "kept"    // its machine is going, so its cordon and its record stay
	Skipped   Outcome = "skipped" // a running Lastcall looks after it
	Failed    Outcome = "failed"
)

// Result is what was done about one node.
type Result struct {
	Node    string  `json:"node"`
	Outcome Outcome `json:"outcome"`
	Detail  string  `json:"detail,omitempty"`
}

// Node restores a node, unless it has a live notice or one of the running daemons looks after it.
func Node(ctx context.Context, client kubernetes.Interface, node *corev1.Node, running installed.Installation) Result {
	if keeper := keeperOf(node, running); keeper != nil {
		return Result{Node: node.Name, Outcome: Skipped, Detail: "pod " + keeper.Name() + " looks after it"}
	}
	result := Result{Node: node.Name, Outcome: Untouched}
	stale := false
	err := retry(ctx, func() error {
		if stale {
			fresh, err := client.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			node = fresh
		}
		stale = true
		return restore(ctx, client, node, &result)
	})
	if err != nil && !apierrors.IsNotFound(err) {
		result.Outcome, result.Detail = Failed, err.Error()
	}
	return result
}

// Pods leaves no pod of a node, or given "" of any, without its ReplicaSet. It passes over
// the nodes that were skipped.
func Pods(ctx context.Context, client kubernetes.Interface, node string, results []Result) error {
	api := client.CoreV1().RESTClient()
	return retry(ctx, func() error {
		pods, err := cache.Marked(ctx, api, node)
		nodes := sets.New[string]()
		for _, pod := range pods {
			nodes.Insert(pod.Spec.NodeName)
		}
		nodes.Delete("") // which to Readopt would mean every node
		for _, r := range results {
			if r.Outcome == Skipped {
				nodes.Delete(r.Node)
			}
		}
		errs := []error{err}
		for name := range nodes {
			errs = append(errs, drainer.Readopt(ctx, api, name))
		}
		return errors.Join(errs...)
	})
}

func restore(ctx context.Context, client kubernetes.Interface, node *corev1.Node, result *Result) error {
	rec, unreadable := record.Read(node)
	if errors.Is(unreadable, record.ErrNewer) {
		return backoff.Permanent(unreadable)
	}
	if notice, ok := live(rec, node, time.Now()); ok {
		result.Outcome, result.Detail = Kept, fmt.Sprintf("it has a live %s notice", notice.Kind)
		return keep(ctx, client, node)
	}

	next, err := rec.Apply(node, record.Marks{})
	if err != nil {
		return err
	}
	delete(next.Annotations, record.Annotation)
	saved, err := record.Save(ctx, client.CoreV1().RESTClient(), node, next)
	if err != nil {
		return err
	}
	if saved != node {
		result.Outcome, result.Detail = Restored, whyCordoned(saved, rec, unreadable)
	}
	if _, err := record.Show(ctx, client.CoreV1().RESTClient(), saved, record.Conditions{}); err != nil {
		return err
	}
	return removeAnnotations(ctx, client, saved)
}

// keep takes back only the claims that someone drains the node, since nobody does any more.
func keep(ctx context.Context, client kubernetes.Interface, node *corev1.Node) error {
	notice := cluster.NodeCondition(node, record.Condition)
	if _, err := record.Show(ctx, client.CoreV1().RESTClient(), node, record.Conditions{Reason: notice.Reason, Message: notice.Message}); err != nil {
		return err
	}
	return removeAnnotations(ctx, client, node)
}

func whyCordoned(node *corev1.Node, rec record.Record, unreadable error) string {
	switch {
	case !node.Spec.Unschedulable:
		return ""
	case rec.FindManual() != nil:
		return "it stays cordoned, because it was drained by hand"
	case unreadable != nil:
		return "it stays cordoned, because its record was unreadable and the cordon may be someone else's"
	}
	return "it stays cordoned, because someone else wants that"
}

// live finds a cloud's notice that takes the machine, and whose time to act has come.
// The record says which are due, since the policy that decided so has left with the chart.
func live(rec record.Record, node *corev1.Node, now time.Time) (record.Entry, bool) {
	rec = rec.Clone()
	rec.DropExpired(node, now)
	i := slices.IndexFunc(rec.Notices, func(e record.Entry) bool {
		takes := e.Kind.Stops() || e.Kind == providers.Retirement || e.Kind == providers.Maintenance
		outlived := cluster.IsNodeReady(node) && now.After(policy.Default().Deadline(e).Add(overdue))
		return takes && e.Due && !outlived
	})
	if i < 0 {
		return record.Entry{}, false
	}
	return rec.Notices[i], true
}

// removeAnnotations removes those that only a running Lastcall keeps true.
func removeAnnotations(ctx context.Context, client kubernetes.Interface, node *corev1.Node) error {
	if cmp.Or(node.Annotations[logind.Annotation], node.Annotations[record.MachineAnnotation], node.Annotations[record.DrainerAnnotation]) == "" {
		return nil
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:null,%q:null,%q:null}}}`, logind.Annotation, record.MachineAnnotation, record.DrainerAnnotation)
	_, err := client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// retry gets past conflicts and brief outages.
func retry(ctx context.Context, attempt func() error) error {
	pauses := backoff.NewExponentialBackOff(backoff.WithInitialInterval(50*time.Millisecond), backoff.WithMaxInterval(2*time.Second), backoff.WithMaxElapsedTime(20*time.Second))
	return backoff.Retry(func() error {
		err := attempt()
		if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(pauses, ctx))
}
