package plan

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastcall/lastcall/drainer/cluster"
)

// stopOf is the record of one pod that was evicted at one time, and gone at another.
func stopOf(pod *corev1.Pod, evicted, gone float64) Stops {
	stops := Stops{}
	stops.NoteGone(pod, Request{Action: Evict, Result: Accepted, Decided: at(evicted)}, at(gone))
	return stops
}

func TestADetachedPodMakesWayOnlyIfItsSiblingsGoingWasNotEnough(t *testing.T) {
	spread := func(pod *corev1.Pod) {
		pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{WhenUnsatisfiable: corev1.DoNotSchedule}}
	}
	web := func(i int, node string, changes ...func(*corev1.Pod)) *corev1.Pod {
		return podOf("Deployment", "a", i, node, append(changes, spread)...)
	}
	c := cluster.New(deploymentOf("a", 2), web(0, "n", detached), web(2, "m"), web(3, "", unplaced))
	sibling := web(1, "n", detached, stopping)
	expect := func(progress Progress, now float64, want string) Plan {
		t.Helper()
		made := planWith(c, draining("n"), notice(120), progress, at(now))
		if got := summary(made); got != want {
			t.Errorf("at %v s: %s, want %s", now, got, want)
		}
		return made
	}

	c.Add(sibling)
	expect(Progress{}, 10, "a-0 wait Replacing; a-1 wait Stopping")

	c.Remove(sibling)
	gone := Progress{Stops: stopOf(sibling, 10, 15)}
	if made := expect(gone, 15, "a-0 wait Replacing"); !made.Wake.Equal(at(17)) {
		t.Errorf("the next plan is after %s, want 17s", made.Wake.Sub(t0))
	}
	expect(gone, 17, "a-0 evict Free 30s")
}

func TestABudgetThatIsAboutToOpenIsWaitedForPastLastCall(t *testing.T) {
	member := func(i int, node string, changes ...func(*corev1.Pod)) *corev1.Pod {
		return podOf("StatefulSet", "a", i, node, changes...)
	}
	nominated := func(pod *corev1.Pod) { pod.Status.NominatedNodeName = "m" }
	starting, quick := member(1, "m", unready), stopOf(member(1, "n"), 72, 74)
	// Of 120 s, the last call is at 80 s. The pod was refused at the time given.
	for _, c := range []struct {
		name         string
		successor    *corev1.Pod
		stops        Stops
		allowed      int32
		refused, now float64
		want         string
	}{
		{"it waits while a successor starts", starting, quick, 0, 80, 81, "a-0 wait Budget"},
		{"or preempts a placeholder", member(1, "", unplaced, nominated), quick, 0, 80, 81, "a-0 wait Budget"},
		{"and is evicted when the budget opens", member(1, "m"), quick, 1, 80, 84, "a-0 evict LastCall 26s"},
		{"or is asked for once more", starting, quick, 0, 95, 100, "a-0 evict LastCall 10s"},
		{"and then deleted", starting, quick, 0, 100, 100, "a-0 delete LastCall 10s"},
		{"it waits for as long as it can if its sibling was slow", starting, stopOf(member(1, "n"), 60, 72), 0, 94, 94, "a-0 wait Budget"},
		{"and keeps a quarter more than that took", starting, stopOf(member(1, "n"), 60, 72), 0, 95, 95, "a-0 delete LastCall 15s"},
		{"which may be all of its grace", starting, stopOf(member(1, "n"), 45, 70), 0, 80, 80, "a-0 delete LastCall 30s"},
		{"it does not wait for a successor that has no room", member(1, "", unplaced), quick, 0, 80, 80, "a-0 delete LastCall 30s"},
		{"nor if no sibling has gone", starting, nil, 0, 80, 80, "a-0 delete LastCall 30s"},
		{"nor if that was before this drain", starting, stopOf(member(1, "n"), -9, -7), 0, 80, 80, "a-0 delete LastCall 30s"},
	} {
		budget := budgetOf("b", "a", c.allowed)
		if c.allowed > 0 {
			budget.ResourceVersion = "2"
		}
		refusal := Request{Action: Evict, Result: Blocked, Decided: at(c.refused), PodVersion: "1", BudgetVersion: "1"}
		progress := Progress{Stops: c.stops, Requests: map[types.UID]Request{"a-0": refusal}}
		snapshot := cluster.New(member(0, "n"), c.successor, member(2, "m"), budget)
		if got := summary(planWith(snapshot, draining("n"), notice(120), progress, at(c.now))); got != c.want {
			t.Errorf("%s: %s, want %s", c.name, got, c.want)
		}
	}
}

func TestAPodThatItsBudgetHoldsWaitsToSeeHowSoonASiblingStops(t *testing.T) {
	for _, c := range []struct {
		kind string
		now  float64
		want string
	}{
		{"StatefulSet", 89, "a-0 wait Budget"},
		{"StatefulSet", 90, "a-0 delete LastCall 20s"},
		{"Deployment", 93, "a-0 wait Budget"},
		{"Deployment", 94, "a-0 delete LastCall 16s"},
	} {
		snapshot := cluster.New(podOf(c.kind, "a", 0, "n"), podOf(c.kind, "a", 1, "n", stopping), podOf(c.kind, "a", 2, "m"), budgetOf("b", "a", 0))
		progress := Progress{Requests: map[types.UID]Request{
			"a-0": {Action: Evict, Result: Blocked, Decided: at(c.now), PodVersion: "1", BudgetVersion: "1"},
			"a-1": {Action: Evict, Result: Accepted, Decided: at(80)},
		}}
		if got, want := summary(planWith(snapshot, draining("n"), notice(120), progress, at(c.now))), c.want+"; a-1 wait Stopping"; got != want {
			t.Errorf("a %s at %v s: %s, want %s", c.kind, c.now, got, want)
		}
	}
}
