package main

import (
	"bytes"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lastcall/lastcall/api/v1alpha1"
	"github.com/lastcall/lastcall/internal/record"
	"github.com/lastcall/lastcall/test/lab"
)

// What a Termination cannot know. A pod that was deleted while nobody watched is not among that, and nor is
// a reboot: Kubernetes still tells of those afterwards. The run counts the pods that each excuse was given for.
const (
	// Its fate must be right, and its time marked as an estimate.
	diedUnseen = "pods whose machine and Node went while no drainer watched"
	diedBefore = "pods whose machine was dead before the notice"
	// They are in no Termination.
	leftOutsideDrains = "pods that their owner or another tool removed outside a drain"
	leftUnrecorded    = "pods of a drain that no drainer lived to record"
)

// excuse is for one pod. Its workload's harm may then be too low, but not too high.
type excuse struct{ why, app string }

func (x *termination) excuse(pod lab.PodScore, why string) {
	x.excused = append(x.excused, excuse{why, pod.App})
}

func (x *termination) hasExcuse(a app) bool {
	return slices.ContainsFunc(x.excused, func(e excuse) bool {
		byOwner := e.why == leftOutsideDrains && a.finalReplicas() < a.replicas() // which is no harm
		return e.app == a.name && e.why != diedBefore && !byOwner
	})
}

// whyUndated says why nobody can know when the doomed machine went, or is "".
func (x *termination) whyUndated() string {
	switch {
	case x.plan.dead:
		return diedBefore
	case x.plan.diesAfter > 0 && x.plan.isBlind() && !slices.ContainsFunc(x.takeUps(x.doomed.Name), x.sawNodeGo):
		return diedUnseen
	}
	return ""
}

// sawNodeGo reports that the process which took the doomed node up ran and watched when that was deleted, and lived to write of it.
// The deletion of a Node leaves no timestamp.
func (x *termination) sawNodeGo(takeUp lab.Call) bool {
	calls := x.API.Calls(lab.Match{By: takeUp.By})
	within := func(c lab.Call, from, until time.Duration) bool {
		return c.At.After(x.poweredOff.Add(from)) && c.At.Before(x.poweredOff.Add(until))
	}
	ran := slices.ContainsFunc(calls, func(c lab.Call) bool { return within(c, time.Second, 3*time.Second) })
	lostWatch := slices.ContainsFunc(calls, func(c lab.Call) bool {
		return c.Resource == "nodes" && (c.Verb == "watch" || c.Verb == "list") && within(c, -3*time.Second, 3*time.Second)
	})
	ends := x.API.Calls(lab.Match{Resource: "terminations"}).Where(func(c lab.Call) bool {
		return c.Accepted && bytes.Contains(c.Body, []byte(`"node":"`+x.doomed.Name)) && bytes.Contains(c.Body, []byte(`"name":"gone"`))
	})
	return takeUp.At.Before(x.poweredOff) && ran && !lostWatch && len(ends) > 0 && ends[0].By == takeUp.By
}

// isEstimate reports a time that its Termination does not claim to know.
func isEstimate(at time.Time, all []v1alpha1.Termination) bool {
	return slices.ContainsFunc(all, func(t v1alpha1.Termination) bool {
		return slices.ContainsFunc(t.Status.Phases, func(p v1alpha1.Phase) bool { return p.Estimated && p.Time.Equal(at) })
	})
}

// missingTimeline is for a pod that no Termination has.
func (x *termination) missingTimeline(pod lab.PodScore, all []v1alpha1.Termination) string {
	all = ofNode(all, pod.Node)
	left := pod.Removed
	if pod.Fate == lab.KilledByPowerOff && !x.plan.dead {
		left = pod.Ended
	}
	untouched := !x.removedByLastcall(pod) && !x.evictedByTool(pod) && pod.Fate != lab.KilledByPowerOff
	switch {
	case untouched && left.IsZero() && x.plan.returns():
	case untouched && !left.IsZero() && (x.plan.returns() || x.wasGoneBeforeFirstWrite(pod)):
		x.excuse(pod, leftOutsideDrains)
	case x.plan.isBlind() && !x.hadBegun(all, left):
		x.excuse(pod, leftUnrecorded)
	case len(all) == 0 && x.plan.diesAfter > 0 && (len(x.blind) > 0 || x.lag() > quick):
		x.excuse(pod, leftUnrecorded)
	default:
		return "no Termination has it, and " + pod.String()
	}
	return ""
}

// excuseLatecomers is for pods that came to a node after the first notice, and left it in a drain that was never recorded.
func (x *termination) excuseLatecomers(node *lab.Node, all []v1alpha1.Termination) {
	timelines := lab.Timelines(all)
	for _, pod := range x.Score().Pods.On(node) {
		unrecorded := len(timelines[pod.UID]) == 0 && x.plan.isBlind() && !x.hadBegun(ofNode(all, node.Name), pod.Removed)
		if pod.Bound.After(x.announced) && !pod.Ready.IsZero() && x.removedByLastcall(pod) && unrecorded {
			x.excuse(pod, leftUnrecorded)
		}
	}
}

func ofNode(all []v1alpha1.Termination, node string) []v1alpha1.Termination {
	return slices.DeleteFunc(slices.Clone(all), func(t v1alpha1.Termination) bool { return t.Spec.Node != node })
}

func (x *termination) wasGoneBeforeFirstWrite(pod lab.PodScore) bool {
	writes := x.API.Calls(lab.Match{Verb: "create", Resource: "terminations"}).Where(func(c lab.Call) bool {
		return c.Accepted && strings.Contains(string(c.Body), `"node":"`+pod.Node)
	})
	return !pod.Gone.IsZero() && (len(writes) == 0 || pod.Gone.Before(writes[0].At))
}

// hadBegun reports that the drain of one of some Terminations had begun by a time. A drain
// whose first drainer died before it could write to the Node begins again with the next.
func (x *termination) hadBegun(all []v1alpha1.Termination, by time.Time) bool {
	if x.plan.skew != 0 {
		by = by.Add(min(x.plan.skew, 0) - 2*rounding) // the start is by the cloud's clock, as well as its writer knew that
	}
	return slices.ContainsFunc(all, func(t v1alpha1.Termination) bool {
		return t.Spec.Notice.Kind != string(record.Eviction) &&
			slices.ContainsFunc(t.Status.Phases, func(p v1alpha1.Phase) bool { return p.Name == string(record.Draining) && p.Time.Before(by) })
	})
}

// movedByOthers reports an app with a pod whose removal a drainer may rightly not have counted as the drain's. It came
// outside the drain; or an operator made it, and the process whose eviction it had refused is gone; or the guard was down;
// or the scheduler preempted it on another node.
func (x *termination) movedByOthers(a app) bool {
	if slices.ContainsFunc(x.Score().Pods.Of(a.name), func(p lab.PodScore) bool { return p.Disruption == corev1.PodReasonPreemptionByScheduler }) {
		return true
	}
	if x.plan.has(secondDrainer) && (a.operated || x.plan.returns() || x.evictedByOthers.Before(x.drainBegan())) {
		return true
	}
	return x.plan.isBlind() && ((a.operated && x.changedDrainer()) || x.plan.kind == guarded)
}

// changedDrainer reports that a process has ended, or that more than one has written a Termination or asked to remove pods.
func (x *termination) changedDrainer() bool {
	asked := slices.Concat(x.removals(), x.API.Calls(lab.Match{Resource: "terminations"}).Writes())
	return len(x.Processes()) > len(x.daemons) || slices.ContainsFunc(x.daemons, (*daemon).Exited) ||
		slices.ContainsFunc(asked, func(c lab.Call) bool { return c.By != asked[0].By })
}

// barelyLate is a delay that timestamps of whole seconds do not reveal.
const barelyLate = 2 * time.Second

// shrankUnseen reports an app that its owner scaled down or deleted, which leaves no timestamp, while a
// drainer may not have been watching, or just before one died with what it had yet to write.
func (x *termination) shrankUnseen(a app) bool {
	changed := x.changed[a.name]
	around := window{changed.Add(-2 * handOver), changed.Add(2 * handOver)}
	return a.finalReplicas() < a.replicas() && x.plan.isBlind() && slices.ContainsFunc(x.blind, around.overlaps)
}

// drainBegan is when the doomed node was first marked as being drained.
func (x *termination) drainBegan() time.Time {
	for _, c := range x.patches("nodes", "lastcall.io/draining") {
		if c.Name == x.doomed.Name {
			return c.At
		}
	}
	return time.Now()
}
