package lab

import (
	"fmt"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lastcall/lastcall/api/v1alpha1"
)

// Tolerance is how closely Terminations must agree with the score: to a second, unless its own times are late.
func (s Score) Tolerance() time.Duration {
	if s.Lag > 250*time.Millisecond {
		return watchLag
	}
	return time.Second
}

// fates are a Termination's words for the lab's. An error is the pod's own affair.
var fates = map[Fate]v1alpha1.Fate{
	Running: "", StoppedCleanly: v1alpha1.Stopped, Failed: v1alpha1.Stopped, KilledAtGraceEnd: v1alpha1.Killed, KilledByPowerOff: v1alpha1.Died,
}

// Timelines finds each pod's timelines in some Terminations.
func Timelines(all []v1alpha1.Termination) map[types.UID][]v1alpha1.Pod {
	timelines := map[types.UID][]v1alpha1.Pod{}
	for _, t := range all {
		for _, pod := range t.Status.Pods {
			timelines[pod.UID] = append(timelines[pod.UID], pod)
		}
	}
	return timelines
}

// Disagreement says how a timeline differs from what the pod's kubelet saw, or is "".
func (p PodScore) Disagreement(told v1alpha1.Pod, tolerance time.Duration) string {
	differs := func(said, truth time.Time) bool {
		return said.IsZero() != truth.IsZero() || (!said.IsZero() && said.Sub(truth).Abs() > tolerance)
	}
	// What is done to the object of a pod that has died is no part of its story.
	outlived := p.Fate == KilledByPowerOff && (p.Removed.IsZero() || p.Removed.After(p.Ended))
	switch {
	case told.Fate != fates[p.Fate]:
		return fmt.Sprintf("its fate is given as %q, but %s", told.Fate, p)
	case !outlived && differs(told.Withdrawn, p.Removed):
		return fmt.Sprintf("it is said to be withdrawn at %s, but %s", told.Withdrawn.Format(clock), p)
	case !p.Ready.IsZero() && differs(told.Gone, p.Ended):
		return fmt.Sprintf("it is said to be gone at %s, but %s", told.Gone.Format(clock), p)
	case !outlived && p.Evicted && told.Outcome != "evicted" && told.Outcome != "bypassed":
		return fmt.Sprintf("its outcome is given as %q, but %s", told.Outcome, p)
	}
	return ""
}

// LossOf sums what some Terminations say of the workload with an app's name.
func LossOf(app string, all []v1alpha1.Termination) (sum v1alpha1.Loss) {
	for _, t := range all {
		for _, w := range t.Status.Workloads {
			if w.Name == app {
				sum = sum.Plus(v1alpha1.Loss{OutageSeconds: w.OutageSeconds, LostReplicaSeconds: w.LostReplicaSeconds})
			}
		}
	}
	return sum
}

// Disagreement says how a loss differs from the app's score, or is "".
func (a AppScore) Disagreement(told v1alpha1.Loss, tolerance time.Duration) string {
	outage, lost := told.OutageSeconds-a.Outage.Seconds(), told.LostReplicaSeconds-a.Missing.Seconds()
	if max(math.Abs(outage), math.Abs(lost)) <= tolerance.Seconds() {
		return ""
	}
	return fmt.Sprintf("it is said to have been out for %.3f s and to have lost %.3f replica-seconds, but the score has %.3f and %.3f",
		told.OutageSeconds, told.LostReplicaSeconds, a.Outage.Seconds(), a.Missing.Seconds())
}
