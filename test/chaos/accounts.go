package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lastcall/lastcall/api/v1alpha1"
	"github.com/lastcall/lastcall/test/lab"
)

// What the Terminations say is held to what the kubelets saw: each pod's fate and times, and each workload's outage
// and lost replica-seconds. Once all is at rest, every Termination is closed. unseen.go has the few excuses.

// checkAccounts waits for the Terminations to catch up.
func (x *termination) checkAccounts() {
	var all []v1alpha1.Termination
	x.played = time.Now()
	x.eventually(noFalseAccount, func() string {
		x.Sleep(300 * time.Millisecond) // a list is costly
		all = x.Terminations()
		return x.misaccounted(all)
	})
	x.strict = true
	x.inexact = x.misaccounted(all)
	x.strict = false
	if x.inexact != "" {
		fmt.Printf("seed %d, in which the lab was up to %s late, is not right to a second: %s\n", x.plan.seed, x.lag().Round(time.Millisecond), x.inexact)
		x.misaccounted(all) // to count all its excuses
	}
	x.checkHistories(all)
	x.eventually(noDoubleCount, x.miscounted)
}

// lag is how late the lab's own times may be.
func (x *termination) lag() time.Duration {
	lag := x.site.pulse.slowest(window{x.announced, x.played})
	if atLeast := x.Score().Lag; atLeast > quick/2 {
		return max(lag, atLeast+rounding) // it was measured against a whole second
	}
	return lag
}

// tolerance is a second, unless the machine was too busy for the lab's own times to be that good. Then it
// grows with the lag, which can come into both ends of each of a workload's four pods' vacancies.
func (x *termination) tolerance() time.Duration {
	if x.strict || x.lag() <= quick {
		return time.Second
	}
	return min(time.Second+8*x.lag(), time.Minute)
}

func (x *termination) misaccounted(all []v1alpha1.Termination) string {
	x.excused = nil
	timelines := lab.Timelines(all)
	for _, node := range x.leaving {
		for _, pod := range x.residents(node) {
			if wrong := x.falseTimeline(pod, timelines[pod.UID], all); wrong != "" {
				return fmt.Sprintf("pod %s: %s", pod.Name, wrong)
			}
		}
		x.excuseLatecomers(node, all)
	}
	for _, a := range x.plan.apps {
		if wrong := x.falseLoss(a, all); wrong != "" {
			return fmt.Sprintf("%s: %s", a.name, wrong)
		}
	}
	for _, t := range all {
		if t.Status.Closed.IsZero() && x.isAtRest() {
			return fmt.Sprintf("Termination %s is still open", t.Name)
		}
	}
	return ""
}

// isAtRest reports that no drain is under way, and that every workload has all its pods Ready.
func (x *termination) isAtRest() bool {
	score := x.Score()
	short := slices.ContainsFunc(x.plan.apps, func(a app) bool { return a.hasReplicas() && score.Apps[a.name].Serving < a.finalReplicas() })
	successorWaits := slices.ContainsFunc(x.plan.apps, func(a app) bool {
		// A virtual machine whose eviction its operator did not hear of gets no successor.
		pods := x.livePods(a)
		return a.kind == virtualMachine && (len(pods) == 0 || slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" }))
	})
	running := score.Pods.With(lab.Running).Where(func(p lab.PodScore) bool {
		onLeaving := slices.ContainsFunc(x.leaving, func(n *lab.Node) bool { return n.Name == p.Node })
		return onLeaving && !p.Resident && (!x.plan.returns() || !p.Removed.IsZero())
	})
	return !short && !successorWaits && len(running) == 0
}

func (a app) hasReplicas() bool { return a.kind == deployment || a.kind == statefulSet }

func (x *termination) falseTimeline(pod lab.PodScore, timelines []v1alpha1.Pod, all []v1alpha1.Termination) string {
	if at := slices.IndexFunc(x.powerCut, func(p lab.PodScore) bool { return p.UID == pod.UID }); at >= 0 && x.plan.kind == reboot {
		pod = x.powerCut[at] // it has had a second life since
	}
	if unconfirmed := !x.poweredOff.IsZero() && pod.Node == x.doomed.Name && pod.Gone.After(x.poweredOff); unconfirmed && pod.Ended.Before(x.poweredOff) && pod.Fate != lab.KilledByPowerOff {
		return "" // it had exited, but its kubelet did not live to say so
	}
	if len(timelines) == 0 {
		return x.missingTimeline(pod, all)
	}
	told := timelines[len(timelines)-1]
	if i := slices.IndexFunc(timelines, hasLeft); i >= 0 {
		told = timelines[i]
	}
	if !hasLeft(told) && x.plan.returns() && pod.Fate != lab.KilledByPowerOff && !x.removedByLastcall(pod) && !x.evictedByTool(pod) {
		return "" // its owner may have removed it once the drain was over
	}
	if why := x.whyUndated(); why != "" && pod.Fate == lab.KilledByPowerOff && isEstimate(told.Gone, all) {
		x.excuse(pod, why)
		told.Gone = pod.Ended
	}
	return pod.Disagreement(told, x.tolerance())
}

// hasLeft reports a timeline in which the pod did not simply stay.
func hasLeft(p v1alpha1.Pod) bool { return !p.Withdrawn.IsZero() || p.Fate != "" }

func (x *termination) removedByLastcall(pod lab.PodScore) bool {
	return slices.ContainsFunc(x.removals(), func(c lab.Call) bool { return c.Accepted && strings.Contains(string(c.Body), string(pod.UID)) })
}

func (x *termination) removals() lab.Calls {
	// The guard tests itself with the eviction of a pod that does not exist.
	evictions := x.API.Calls(lab.Evictions).Where(func(c lab.Call) bool { return c.Namespace == x.Namespace })
	return slices.Concat(evictions, x.deletions())
}

// falseLoss holds a workload to its score. After its owner has changed it, the score still asks for the replicas that it had.
func (x *termination) falseLoss(a app, all []v1alpha1.Termination) string {
	if !a.hasReplicas() {
		return ""
	}
	told, score := x.lossSoFar(a, all), x.Score().Apps[a.name]
	least, most := score, score
	switch a.change {
	case scaledUp:
		most.Missing += time.Since(x.changed[a.name])
	case scaledDown:
		least = x.scoreAtChange[a.name]
	case scaledToZero, deleted:
		least, most = x.scoreAtChange[a.name], x.scoreAtChange[a.name]
	}
	// The score does not ask for the replicas that were dead before the notice. They may be back when the neighbour's drain takes one.
	if x.plan.dead && x.plan.neighbour == doomedToo {
		most.Missing += time.Duration(a.doomed) * time.Since(x.announced)
	}
	if x.hasExcuse(a) || x.movedByOthers(a) {
		least = lab.AppScore{}
	}
	outage, lost := x.tolerance(), x.tolerance()
	if !x.strict {
		// The lab dates a removal by when it hears of it, so its own lag is in the outage, and in each pod's share.
		outage += min(x.lag(), quick)
		lost += time.Duration(a.replicas()) * min(x.lag(), quick)
	}
	// What no drainer saw, such as a reboot, is dated by two timestamps of whole seconds for each pod. That alone can take up the whole second.
	if (x.plan.isBlind() || x.plan.kind == reboot) && !x.strict {
		lost += time.Duration(a.replicas()-1) * time.Second
	}
	if x.shrankUnseen(a) {
		least = lab.AppScore{}
		outage, lost = outage+barelyLate, lost+barelyLate*time.Duration(a.replicas())
	}
	within := func(seconds float64, least, most, tolerance time.Duration) bool {
		return seconds >= (least-tolerance).Seconds() && seconds <= (most+tolerance).Seconds()
	}
	if within(told.OutageSeconds, least.Outage, most.Outage, outage) && within(told.LostReplicaSeconds, least.Missing, most.Missing, lost) {
		return ""
	}
	return most.Disagreement(told, 0)
}

// lossSoFar adds the time since they were written to whatever the Terminations say still lasts.
func (x *termination) lossSoFar(a app, all []v1alpha1.Termination) v1alpha1.Loss {
	loss := lab.LossOf(a.name, all)
	for _, t := range all {
		since := time.Since(t.Status.Observed).Seconds()
		for _, w := range t.Status.Workloads {
			if w.Name == a.name && slices.ContainsFunc(w.Outages, lasts) {
				loss.OutageSeconds += since
			}
		}
		for _, pod := range t.Status.Pods {
			if pod.Workload == a.kind+"/"+a.name && lasts(pod.Missing) {
				loss.LostReplicaSeconds += since
			}
		}
	}
	return loss
}

func lasts(p v1alpha1.Period) bool { return !p.Start.IsZero() && p.End.IsZero() }

// checkHistories allows a pod in several Terminations only if it stayed through all the drains but one.
func (x *termination) checkHistories(all []v1alpha1.Termination) {
	for _, timelines := range lab.Timelines(all) {
		if left := slices.DeleteFunc(timelines, func(p v1alpha1.Pod) bool { return p.Withdrawn.IsZero() && p.Fate != v1alpha1.Died }); len(left) > 1 {
			x.violated(noSecondHistory, "pod %s has %d: %+v", left[0].Name, len(left), left)
		}
	}
}

// miscounted sums the counters of all processes. One that dies takes its own along, and one
// that gets no answer to a write cannot know whether to count it.
func (x *termination) miscounted() string {
	var harm v1alpha1.Loss
	all := x.Terminations()
	for _, t := range all {
		harm = harm.Plus(t.Status.Harm.Loss())
	}
	slack := x.tolerance().Seconds()
	if x.plan.isBlind() {
		// What was counted while a watch had stalled cannot be taken back.
		slack += x.blindFor().Seconds()
	}
	for _, c := range []struct {
		name        string
		want, slack float64
	}{
		{"lastcall_pods_killed_total", float64(harm.PodsKilled), 0},
		{"lastcall_pods_died_total", float64(harm.PodsDied), 0},
		{"lastcall_outage_seconds_total", harm.OutageSeconds, slack},
	} {
		complete := len(x.Processes()) == len(x.daemons) && !x.plan.isBlind() && x.poweredOff.IsZero()
		if got := x.counted(c.name); got > c.want+c.slack || (complete && got < c.want-c.slack) {
			return fmt.Sprintf("%s adds up to %.1f, and the Terminations to %.1f", c.name, got, c.want)
		}
	}
	if got, drains := x.counted("lastcall_drains_total"), len(x.patches("nodes", `\"phase\":\"draining\"`)); got > float64(max(drains, len(all))) {
		return fmt.Sprintf("lastcall_drains_total adds up to %.0f, and there are %d Terminations", got, len(all))
	}
	return ""
}

func (s *stage) counted(metric string) (sum float64) {
	for _, d := range s.daemons {
		if !d.Exited() {
			sum += d.Metric(metric)
		}
	}
	return sum
}
