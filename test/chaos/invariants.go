package main

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastcall/lastcall/test/cloud"
	"github.com/lastcall/lastcall/test/lab"
)

// The invariants. Each check is either a bound that delay cannot break, or a state that
// must come eventually; a function for the latter says what is wrong, or gives "".
const (
	noNoticeLost    = "no notice is lost"
	noEarlyBypass   = "no budget is bypassed before last call"
	noEarlyRelease  = "no hold is released early"
	noHoldForgotten = "no hold is left unanswered"
	noPodOrphaned   = "no pod is orphaned"
	noCordonLifted  = "nobody else's cordon is lifted"
	noCrash         = "no process crashes"
	noGoroutineLeak = "no goroutine leaks"
	noMemoryLeak    = "no memory leaks"
)

// rounding allows for clouds that write whole seconds.
const rounding = time.Second

var deletions = lab.Match{Verb: "delete", Resource: "pods"}

// earliestDeadline is the earliest that Lastcall can take the deadline to be.
func (x *termination) earliestDeadline() time.Time {
	return x.deadline.Add(min(x.plan.skew, 0) - rounding)
}

// earliestLastCall is the rule of docs/drain.md, for a drain that starts with no delay.
func (x *termination) earliestLastCall(a app) time.Time {
	deadline := x.earliestDeadline()
	return deadline.Add(-margin - min(a.grace, deadline.Sub(x.announced)/2))
}

func (x *termination) appOf(pod string) app {
	return x.plan.apps[slices.IndexFunc(x.plan.apps, func(a app) bool { return strings.HasPrefix(pod, a.name) })]
}

// residents are the pods that the notice found on the node, but for the node's own.
func (x *termination) residents() lab.PodScores {
	return x.Score().Pods.On(x.doomed).Where(func(p lab.PodScore) bool { return !p.Resident && p.Bound.Before(x.announced) })
}

func (x *termination) since(t time.Time) time.Duration {
	return t.Sub(x.announced).Round(time.Millisecond)
}

func tainted(node *corev1.Node, prefix string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return strings.HasPrefix(t.Key, prefix) })
}

func (s *stage) unmarked() string {
	if node := s.site.node(s.doomed); !node.Spec.Unschedulable || !tainted(node, "lastcall.io/draining") {
		return "the node is not cordoned and tainted"
	}
	return ""
}

// undrained excuses only the pods that may outlive a reboot.
func (x *termination) undrained() string {
	for _, pod := range x.residents() {
		if pod.Removed.IsZero() && !x.plan.returns() {
			return fmt.Sprintf("pod %s has not been told to stop", pod.Name)
		}
		// A budget may hold any pod up until a last call, after which it is left.
		if a := x.appOf(pod.Name); pod.Removed.IsZero() && a.budget == none && a.kind != barePod {
			return fmt.Sprintf("pod %s, which has no budget, has not been told to stop", pod.Name)
		}
	}
	return x.unmarked()
}

func (s *stage) unrestored() string {
	node := s.site.node(s.doomed)
	_, excluded := node.Labels[corev1.LabelNodeExcludeBalancers]
	if excluded || tainted(node, "lastcall.io/") || (node.Spec.Unschedulable && s.cordonedByOthers.IsZero()) {
		return "the notice is over, and the node is not restored"
	}
	return ""
}

func (s *stage) unread() string {
	if count := s.Cloud.Backlog(); count > 0 {
		return fmt.Sprintf("%d messages are still in the queue", count)
	}
	return ""
}

// unreleased excuses a hold that faults can outlast, and Google's if there is only an agent, which may not end it.
func (x *termination) unreleased() string {
	hold := x.doomed.Machine.Hold()
	switch {
	case x.plan.cloud == "gcp" && x.plan.mode == agentOnly, hold.Result == cloud.Continued:
		return ""
	case hold.Result == cloud.TimedOut && x.plan.kind == hurriedScaleIn:
		return ""
	case hold.Result == "":
		return "the cloud still waits"
	}
	return "the hold is " + hold.Result
}

func (x *termination) checkHold() {
	hold := x.doomed.Machine.Hold()
	if hold.Result == "" || hold.Result == cloud.TimedOut || !hold.Ended.Before(x.earliestDeadline()) {
		return
	}
	for _, pod := range x.residents() {
		a := x.appOf(pod.Name)
		exited := !pod.Ended.IsZero() && pod.Ended.Before(hold.Ended)
		maySurvive := x.plan.returns() && (a.kind == barePod || hold.Ended.After(x.earliestLastCall(a)))
		if !exited && !maySurvive {
			x.violated(noEarlyRelease, "it was %s %s after the notice, while pod %s ran", hold.Result, x.since(hold.Ended), pod.Name)
		}
	}
}

// checkBudgets counts attempts too. The API server holds evictions to their budgets, so only a deletion can bypass one.
func (x *termination) checkBudgets() {
	for _, call := range x.API.Calls(deletions) {
		if x.plan.returns() {
			x.violated(noEarlyBypass, "pod %s was deleted, although its machine comes back", call.Name)
		}
		if lastCall := x.earliestLastCall(x.appOf(call.Name)); call.At.Before(lastCall) {
			x.violated(noEarlyBypass, "pod %s was deleted %s after the notice, and its last call is at %s at the earliest",
				call.Name, x.since(call.At), x.since(lastCall))
		}
	}
}

func (x *termination) orphan() string {
	for _, a := range x.plan.apps {
		live := slices.DeleteFunc(x.Pods(a.name), func(p *corev1.Pod) bool { return p.DeletionTimestamp != nil })
		for _, pod := range live {
			if _, marked := pod.Labels["lastcall.io/marked"]; marked {
				return fmt.Sprintf("pod %s is still marked", pod.Name)
			}
			if a.kind == deployment && (pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] == "" || metav1.GetControllerOf(pod) == nil) {
				return fmt.Sprintf("pod %s has no ReplicaSet", pod.Name)
			}
		}
		if a.kind == deployment && len(live) != a.replicas() {
			return fmt.Sprintf("%s has %d pods for %d replicas", a.name, len(live), a.replicas())
		}
	}
	return ""
}

// checkCordon looks at the writes too, as a cordon that is lifted may be set again.
func (x *termination) checkCordon() {
	if x.cordonedByOthers.IsZero() {
		return
	}
	if lifts := x.patches("nodes", `"unschedulable":false`).Since(x.cordonedByOthers); len(lifts) > 0 || !x.doomed.Cordoned() {
		x.violated(noCordonLifted, "the node was uncordoned: %s", lifts)
	}
}

// patches lists Lastcall's accepted patches that have some text in them.
func (s *stage) patches(resource, text string) lab.Calls {
	return s.API.Calls(lab.Match{Verb: "patch", Resource: resource}).Succeeded().
		Where(func(c lab.Call) bool { return bytes.Contains(c.Body, []byte(text)) })
}
