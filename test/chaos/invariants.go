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

	"github.com/lastcall/lastcall/drainer/cluster"
	"github.com/lastcall/lastcall/internal/record"
	"github.com/lastcall/lastcall/test/cloud"
	"github.com/lastcall/lastcall/test/lab"
)

// The invariants. Each check is either a bound that delay cannot break, or a state that
// must come eventually; a function for the latter says what is wrong, or gives "".
const (
	noNoticeLost      = "no notice is lost"
	noEarlyOutage     = "no last pod is removed before last call"
	noPodWithNoNode   = "no pod is evicted with nowhere to go"
	noEarlyBypass     = "no budget is bypassed before last call"
	noEarlyRelease    = "no hold is released early"
	noHoldForgotten   = "no hold is left unanswered"
	noPodOrphaned     = "no pod is orphaned"
	noWrongReplicas   = "every workload ends with its replicas"
	noCordonLifted    = "nobody else's cordon is lifted"
	noFalseAccount    = "each Termination agrees with the score"
	noSecondHistory   = "each pod has one history"
	noDoubleCount     = "each counter counts once"
	noSecondDrainer   = "no node has two drainers"
	noPlaceholderLeft = "no placeholder is left"
	noUnguardedOutage = "the guard lets no last pod go early"
	noLongDelay       = "the guard delays no eviction past its bound"
	noCrash           = "no process crashes"
	noGoroutineLeak   = "no goroutine leaks"
	noMemoryLeak      = "no memory leaks"
)

// detaches is in each patch that takes a pod from its ReplicaSet.
const detaches = `"pod-template-hash":null`

// deletions are Lastcall's requests to delete pods other than its placeholders.
func (s *stage) deletions() lab.Calls {
	return s.API.Calls(lab.Match{Verb: "delete", Resource: "pods"}).Where(func(c lab.Call) bool { return c.Namespace == s.Namespace })
}

// noticeOf is a node's latest notice, which here is also its most urgent.
func (x *termination) noticeOf(node string) (notice lab.Notice, ok bool) {
	for _, n := range x.notices {
		if n.Node.Name == node {
			notice, ok = n, true
		}
	}
	return notice, ok
}

func (x *termination) appOf(pod string) app {
	return x.plan.apps[slices.IndexFunc(x.plan.apps, func(a app) bool { return strings.HasPrefix(pod, a.name) })]
}

// residents are the pods that the first notice found on a node, but for the node's own and finished ones.
func (x *termination) residents(node *lab.Node) lab.PodScores {
	return x.Score().Pods.On(node).Where(func(p lab.PodScore) bool {
		return !p.Resident && p.Bound.Before(x.announced) && !p.Ready.IsZero()
	})
}

// target is the pod that an eviction or a deletion names by its UID. A name would not do, as
// a StatefulSet's pods pass theirs on.
func (x *termination) target(call lab.Call) lab.PodScore {
	var named lab.PodScores
	x.Await("the lab to see the pod of "+call.String(), func() bool {
		named = x.Score().Pods.Where(func(p lab.PodScore) bool { return bytes.Contains(call.Body, []byte(p.UID)) })
		return len(named) > 0
	})
	return named[0]
}

func (x *termination) since(t time.Time) time.Duration {
	return t.Sub(x.announced).Round(time.Millisecond)
}

func tainted(node *corev1.Node, prefix string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return strings.HasPrefix(t.Key, prefix) })
}

// isGone reports a Node that has been deleted.
func (s *stage) isGone(n *lab.Node) bool { return s.site.node(n).Name == "" }

func (s *stage) marked(n *lab.Node) bool {
	node := s.site.node(n)
	return node.Spec.Unschedulable && tainted(node, "lastcall.io/draining")
}

// noneMarked is for drains that can wait, of which a later one waits while an earlier one is blocked.
func (s *stage) noneMarked() string {
	if !slices.ContainsFunc(s.leaving, s.marked) {
		return "no node is cordoned and tainted"
	}
	return ""
}

// unheard is for a retirement whose node stays uncordoned, as a workload can run nowhere else.
func (s *stage) unheard() string {
	stored, err := record.Read(s.site.node(s.doomed))
	if err != nil || len(stored.Notices) == 0 {
		return fmt.Sprintf("the node's record has no notice (%v)", err)
	}
	return ""
}

// undrained excuses only the pods that may outlive a reboot.
func (x *termination) undrained() string {
	for _, node := range x.leaving {
		for _, pod := range x.residents(node) {
			// A budget may hold any pod up until a last call, after which it is left.
			a := x.appOf(pod.Name)
			maySurvive := x.plan.kind == reboot && (a.budget != none || a.kind == barePod)
			if pod.Removed.IsZero() && !maySurvive {
				return fmt.Sprintf("pod %s has not been told to stop", pod.Name)
			}
		}
		if !x.marked(node) && !x.isGone(node) {
			return node.Name + " is not cordoned and tainted"
		}
	}
	return ""
}

func (s *stage) unrestored() string {
	for _, n := range s.leaving {
		node := s.site.node(n)
		_, excluded := node.Labels[corev1.LabelNodeExcludeBalancers]
		theirCordon := n == s.doomed && !s.cordonedByOthers.IsZero()
		if excluded || tainted(node, "lastcall.io/") || (node.Spec.Unschedulable && !theirCordon) {
			return "the notice is over, and " + n.Name + " is not restored"
		}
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
	case x.plan.cloud == "gcp" && !x.plan.hasQueue(), hold.Result == cloud.Continued:
		return ""
	case hold.Result == cloud.TimedOut && x.plan.kind == hurriedScaleIn:
		return ""
	case hold.Result == "":
		return "the cloud still waits"
	}
	return "the hold is " + hold.Result
}

// checkHold asks that each pod had exited, if the cloud was answered before the deadline. Before
// a reboot, bare pods and those past their last call may stay.
func (x *termination) checkHold() {
	for _, node := range x.leaving {
		hold := node.Machine.Hold()
		notice, _ := x.noticeOf(node.Name)
		if hold.Result == "" || hold.Result == cloud.TimedOut || !hold.Ended.Before(notice.Deadline) {
			continue
		}
		for _, pod := range x.residents(node) {
			exited := !pod.Ended.IsZero() && pod.Ended.Before(hold.Ended)
			// An overtaken retirement is maintenance, from which the machine comes back, until the preemption.
			returns := x.plan.returns() || hold.Ended.Before(notice.Given) || x.preemptionWasHeldUp(hold.Ended)
			maySurvive := returns && (x.appOf(pod.Name).kind == barePod || hold.Ended.After(notice.LastCall(margin, pod.OwnGrace)))
			if !exited && !maySurvive {
				x.violated(noEarlyRelease, "it was %s %s after the notice, while pod %s ran", hold.Result, x.since(hold.Ended), pod.Name)
			}
		}
	}
}

// preemptionWasHeldUp reports that a fault had kept the preemption that overtakes a retirement out of the record until some time.
// A frozen leader, for example, keeps the message from its successor, and a queue that is down keeps it from everyone.
func (x *termination) preemptionWasHeldUp(until time.Time) bool {
	recorded := slices.ContainsFunc(x.patches("nodes", `\"kind\":\"preemption\"`), func(c lab.Call) bool {
		return c.Name == x.doomed.Name && c.At.Before(until.Add(-quick)) // the answer to the cloud may have been on its way
	})
	deaf := slices.ContainsFunc(x.plan.faults, func(e episode) bool { return e.deafens })
	return x.plan.kind == overtaken && (x.plan.isBlind() || deaf) && !recorded
}

// checkHarm asks that no Deployment or StatefulSet lost its last Ready pod before that pod's last call. A lack
// of room is no excuse. [lab.World.Harm] and [plan.irreplaceable] have those that there are.
func (x *termination) checkHarm() {
	terms := lab.Terms{Notices: x.notices, Margin: margin}
	for _, a := range x.plan.apps {
		if x.plan.irreplaceable(a) {
			terms.Irreplaceable = append(terms.Irreplaceable, a.name)
		}
	}
	for _, harm := range x.Harm(terms) {
		x.violated(noEarlyOutage, "%s after the notice, %s", x.since(harm.Call.At), harm)
	}
}

// checkNowhereToGo is for drains that can wait, in a cluster where no other node takes pods.
func (x *termination) checkNowhereToGo() {
	if !x.plan.nowhereToGo() || (x.plan.kind != cancelled && x.plan.kind != distant) {
		return
	}
	for _, call := range x.API.Calls(lab.Evictions).Succeeded() {
		pod, a := x.target(call), x.appOf(call.Name)
		served := !pod.Ready.IsZero() && call.At.Before(pod.Removed)
		// In its last hour a drain keeps only a workload's last pod.
		protected := x.plan.kind == distant || a.replicas() == 1
		if served && protected && call.At.Before(x.roomMade) && a.kind != barePod && a.change == unchanged {
			x.violated(noPodWithNoNode, "pod %s was evicted %s after the notice, and the first node to take pods joined at %s",
				pod.Name, x.since(call.At), x.since(x.roomMade))
		}
	}
}

// checkBudgets counts attempts too. The API server holds evictions to their budgets, so only a deletion can bypass one.
func (x *termination) checkBudgets() {
	for _, call := range x.deletions() {
		if x.unwanted(call) {
			continue
		}
		if x.plan.returns() {
			x.violated(noEarlyBypass, "pod %s was deleted, although its machine comes back", call.Name)
		}
		pod := x.target(call)
		notice, ok := x.noticeOf(pod.Node)
		if !ok {
			x.violated(noEarlyBypass, "pod %s was deleted, although its node has no notice", call.Name)
		}
		// Once the cloud has been told to go ahead, the deadline that it gave is void.
		released := notice.Node.Machine.Hold().Ended
		lastCall := notice.LastCall(margin, pod.OwnGrace)
		if call.At.Before(lastCall) && (released.IsZero() || call.At.Before(released)) {
			x.violated(noEarlyBypass, "pod %s was deleted %s after the notice, and its last call is at %s at the earliest",
				call.Name, x.since(call.At), x.since(lastCall))
		}
	}
}

// unwanted reports the deletion of a detached pod whose Deployment had been scaled down or
// deleted. Its ReplicaSet would have deleted it too, whatever its budget says.
func (x *termination) unwanted(deletion lab.Call) bool {
	a := x.appOf(deletion.Name)
	changed, ok := x.changed[a.name]
	// The answer to the patch may have been lost.
	detached := slices.ContainsFunc(x.API.Calls(lab.Match{Verb: "patch", Resource: "pods", Name: deletion.Name}), func(c lab.Call) bool {
		return bytes.Contains(c.Body, []byte(detaches))
	})
	return ok && deletion.At.After(changed) && a.finalReplicas() < a.replicas() && detached
}

func (x *termination) livePods(a app) []*corev1.Pod {
	return slices.DeleteFunc(x.Pods(a.name), func(p *corev1.Pod) bool { return p.DeletionTimestamp != nil || finished(p) })
}

// orphan finds a live pod that is still marked, or that its ReplicaSet has not got back.
func (x *termination) orphan() string {
	for _, a := range x.plan.apps {
		for _, pod := range x.livePods(a) {
			if _, marked := pod.Labels["lastcall.io/marked"]; marked {
				return fmt.Sprintf("pod %s is still marked", pod.Name)
			}
			if a.kind == deployment && (pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] == "" || metav1.GetControllerOf(pod) == nil) {
				return fmt.Sprintf("pod %s has no ReplicaSet", pod.Name)
			}
		}
	}
	return ""
}

// placeholder excuses those of a drain whose pods have yet to find room.
func (x *termination) placeholder() string {
	pods, err := x.Client.CoreV1().Pods(x.System).List(x.Context(), metav1.ListOptions{LabelSelector: cluster.PlaceholderLabel})
	x.Must(err)
	if len(pods.Items) > 0 && (x.plan.returns() || x.isAtRest()) {
		return "there is still " + pods.Items[0].Name
	}
	return ""
}

// outlivesWorkload is asked while the notice still stands, which for a retirement is weeks.
func (x *termination) outlivesWorkload() string {
	for _, a := range x.plan.apps {
		if pods := x.livePods(a); a.finalReplicas() == 0 && len(pods) > 0 {
			return fmt.Sprintf("pod %s runs on, although %s was %s", pods[0].Name, a.name, a.change)
		}
	}
	return ""
}

// checkCordon looks at the writes too, as a cordon that is lifted may be set again.
func (x *termination) checkCordon() {
	if x.cordonedByOthers.IsZero() {
		return
	}
	lifts := x.patches("nodes", `"unschedulable":false`).Since(x.cordonedByOthers).Where(func(c lab.Call) bool { return c.Name == x.doomed.Name })
	if len(lifts) > 0 || (!x.isGone(x.doomed) && !x.doomed.Cordoned()) {
		x.violated(noCordonLifted, "the node was uncordoned: %s", lifts)
	}
}

// patches lists Lastcall's accepted patches that have some text in them.
func (s *stage) patches(resource, text string) lab.Calls {
	return s.API.Calls(lab.Match{Verb: "patch", Resource: resource}).Succeeded().
		Where(func(c lab.Call) bool { return bytes.Contains(c.Body, []byte(text)) })
}
