package account

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lastcall/lastcall/api/v1alpha1"
	"github.com/lastcall/lastcall/drainer"
	"github.com/lastcall/lastcall/drainer/cluster"
	"github.com/lastcall/lastcall/drainer/plan"
)

var epoch = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)

func after(seconds float64) time.Time {
	return epoch.Add(time.Duration(seconds * float64(time.Second)))
}

// The ways in which a pod's time ends.
const (
	stays = iota
	drained
	deleted // by its controller
)

type served struct {
	name        string
	from, until float64
	how         int
}

func workloadWith(kind string, replicas int, pods ...served) *workload {
	w := &workload{listed: true, sizes: []size{{replicas: replicas}}}
	w.key.Kind = kind
	for _, p := range pods {
		s := &span{name: p.name, from: moment{Time: after(p.from)}, created: after(p.from), disrupted: p.how == drained, onDraining: true}
		if p.how != stays {
			s.until.Time = after(p.until)
		}
		w.spans = append(w.spans, s)
	}
	return w
}

// followFirst has an account follow a workload's first pod.
func followFirst(w *workload) *pod {
	p := &pod{account: &account{started: after(4)}, spans: w.spans[:1]}
	p.UID, w.spans[0].pod = "a", p
	return p
}

// harmOf gives each pod's lost replica-seconds and seconds of outage, as of a time.
func harmOf(w *workload, at time.Time) (lost, outage map[string]float64) {
	w.replay(at)
	lost, outage = map[string]float64{}, map[string]float64{}
	for _, s := range w.spans {
		if !s.missing.Start.IsZero() {
			lost[s.name] += seconds(s.missing, at)
		}
		for _, period := range s.outages {
			outage[s.name] += seconds(period, at)
		}
	}
	return lost, outage
}

func TestWhatAWorkloadLosesAndToWhichPod(t *testing.T) {
	resized := func(w *workload, at float64, replicas int) *workload {
		w.sizes = append(w.sizes, size{after(at), replicas})
		return w
	}
	roughly := func(w *workload) *workload {
		w.spans[0].until.rough = true
		return w
	}
	handedOver := func(w *workload, at float64, othersServed bool) *workload {
		w.spans[0].countedTo = after(at)
		if othersServed {
			w.spans[0].unwatchedTo = after(at + 5)
		}
		return w
	}
	detached := func(w *workload, at float64, serving int) *workload {
		w.spans[0].detached, w.spans[0].serving = after(at), serving
		return w
	}
	behind := func(w *workload, since, until float64) *workload {
		w.noteBehind(after(since), after(until))
		return w
	}
	for name, c := range map[string]struct {
		workload     *workload
		lost, outage string
	}{
		"an only replica is evicted": {
			workloadWith("Deployment", 1, served{"a", 0, 10, drained}, served{"b", 22, 0, stays}), "map[a:12]", "map[a:12]"},
		"it is replaced first": {
			workloadWith("Deployment", 1, served{"a", 0, 10, drained}, served{"b", 9, 0, stays}), "map[]", "map[]"},
		"the outage belongs to the pod that went last": {
			workloadWith("Deployment", 2, served{"a", 0, 10, drained}, served{"b", 0, 13, drained}, served{"c", 20, 0, stays}, served{"d", 25, 0, stays}),
			"map[a:15 b:7]", "map[b:7]"},
		"a StatefulSet's pod waits for its namesake": {
			workloadWith("StatefulSet", 2, served{"a", 0, 10, drained}, served{"b", 0, 13, drained}, served{"a", 20, 0, stays}, served{"b", 25, 0, stays}),
			"map[a:10 b:12]", "map[b:7]"},
		"it was short before": {
			workloadWith("Deployment", 5, served{"a", 0, 10, drained}, served{"b", 0, 0, stays}, served{"c", 14, 0, stays}), "map[a:4]", "map[]"},
		"and its replacement was Ready within the second that dates both": {
			roughly(workloadWith("Deployment", 5, served{"a", 0, 10.5, drained}, served{"b", 0, 0, stays}, served{"c", 10.5, 0, stays})), "map[]", "map[]"},
		"it was short before, and a pod leaves before a sibling that has been replaced first": {
			detached(workloadWith("Deployment", 3, served{"a", 0, 11, drained}, served{"b", 0, 10, drained}, served{"c", 8, 0, stays}, served{"d", 14, 0, stays}), 5, 2),
			"map[a:3]", "map[]"},
		"it was short before, and a pod is detached while its sibling stops": {
			detached(workloadWith("Deployment", 3, served{"a", 0, 15, drained}, served{"b", 0, 10, drained}, served{"c", 13, 0, stays}, served{"d", 14, 0, stays}), 11, 2),
			"map[b:3]", "map[]"},
		"it was short before, and a pod is found detached when its replacement already serves": {
			detached(workloadWith("Deployment", 2, served{"a", 0, 15, drained}, served{"b", 8, 0, stays}), 11, 1), "map[]", "map[]"},
		"its scale-down is heard of only after an outage of the API server": {
			behind(resized(workloadWith("Deployment", 2, served{"a", 0, 10, drained}, served{"b", 0, 0, stays}), 31, 1), 12, 30), "map[a:2]", "map[]"},
		"a rollout goes on after the replacement is Ready": {
			workloadWith("Deployment", 3, served{"a", 0, 10, drained}, served{"b", 0, 11, deleted}, served{"c", 0, 0, stays}, served{"d", 14, 0, stays}),
			"map[a:4]", "map[]"},
		"it is scaled down meanwhile": {
			resized(workloadWith("Deployment", 2, served{"a", 0, 10, drained}, served{"b", 0, 0, stays}), 16, 1), "map[a:6]", "map[]"},
		"it was down at a hand-over": {
			handedOver(workloadWith("Deployment", 2, served{"a", 0, 10, drained}, served{"c", 14, 0, stays}), 11, false), "map[a:4]", "map[a:3]"},
		"a pod that served at a hand-over has gone unseen": {
			handedOver(workloadWith("Deployment", 2, served{"a", 0, 10, drained}, served{"c", 14, 0, stays}), 11, true), "map[a:4]", "map[]"},
		"and the next drainer finds the workload down": {
			handedOver(workloadWith("Deployment", 2, served{"a", 0, 10, drained}, served{"c", 20, 0, stays}), 11, true), "map[a:10]", "map[a:4]"},
		"it fails after the hand-over": {
			handedOver(workloadWith("Deployment", 2, served{"a", 0, 10, drained}, served{"b", 0, 12, deleted}, served{"c", 14, 0, stays}), 11, true),
			"map[a:4]", "map[a:2]"},
		"it never recovers": {
			workloadWith("Deployment", 1, served{"a", 0, 10, drained}), "map[a:3600]", "map[a:3600]"},
		"an unknown kind makes no other pod": {
			workloadWith("Workflow", 1, served{"a", 0, 10, drained}), "map[]", "map[]"},
	} {
		lost, outage := harmOf(c.workload, after(5000))
		if fmt.Sprint(lost) != c.lost || fmt.Sprint(outage) != c.outage {
			t.Errorf("%s: lost %v and out for %v, want %s and %s", name, lost, outage, c.lost, c.outage)
		}
	}
}

func TestTwoAgentsAgreeThoughEachHearsOfItsOwnPodFirst(t *testing.T) {
	var lost, outage float64
	for own, heard := range [][2]float64{{10, 10.01}, {10.01, 10}} {
		w := workloadWith("Deployment", 2, served{"a", 0, heard[0], drained}, served{"b", 0, heard[1], drained}, served{"c", 12, 0, stays})
		for _, s := range w.spans[:2] {
			s.uid, s.deletedIn = types.UID(s.name), after(10)
		}
		ownLost, ownOutage := harmOf(w, after(100))
		lost, outage = lost+ownLost[w.spans[own].name], outage+ownOutage[w.spans[own].name]
	}
	if math.Abs(lost-92) > 0.1 || math.Abs(outage-2) > 0.1 {
		t.Errorf("together they count %.2f replica-seconds and %.2f s of outage, want 92 and 2", lost, outage)
	}
}

func TestAPodThatRunsBesideItsSuccessorIsOneReplica(t *testing.T) {
	w := workloadWith("VirtualMachine", 0, served{"a", 0, 13, drained}, served{"b", 11, 30, drained}, served{"c", 29, 0, stays})
	w.sizes, w.lastMade = nil, after(29)
	w.spans[0].pod = &pod{refused: true, account: &account{started: after(10)}}
	w.spans[1].pod = &pod{refused: true, account: &account{started: after(13)}}

	if lost, _ := harmOf(w, after(100)); len(lost) > 0 {
		t.Errorf("lost %v, although one pod served throughout", lost)
	}

	w.spans[0].outliveAccount()
	if lost, _ := harmOf(w, after(200)); len(lost) > 0 {
		t.Errorf("lost %v once the first node's Termination was closed", lost)
	}
}

func TestAPodThatItsOperatorMovedIsCountedThoughOnlyItsHistoryHasTheRefusal(t *testing.T) {
	w := workloadWith("StatefulSet", 1, served{"a", 0, 10, deleted}, served{"a", 14, 0, stays})
	p := followFirst(w)
	p.Withdrawn, p.workload, p.account.workloads = after(10), w.key, map[cluster.Workload]*workload{w.key: w}
	w.replay(after(15))

	p.account.noteHistory(p, drainer.History{Waited: plan.Retrying})

	if _, outage := harmOf(w, after(16)); outage["a"] != 4 {
		t.Errorf("out for %v, want 4 s", outage)
	}
}

func TestAPodThatTheLastDrainerOnlyFoundGoneIsStillCounted(t *testing.T) {
	w := workloadWith("StatefulSet", 1, served{"a", 0, 10, drained}, served{"a", 14, 0, stays})

	w.resume(followFirst(w), v1alpha1.Pod{UID: "a", Fate: v1alpha1.Unknown}, after(11), after(12))

	if _, outage := harmOf(w, after(100)); outage["a"] != 4 {
		t.Errorf("out for %v, want 4 s", outage)
	}
}

func TestAPodThatHadLeftBeforeAHandOverReplacesNoneAfterIt(t *testing.T) {
	// The next drainer first sees b at 10.8, and can tell no more than that it became Ready in that second.
	w := workloadWith("Deployment", 2, served{"a", 0, 8, drained}, served{"b", 10.8, 10.8, drained})
	w.spans[0].countedTo = after(10.7)
	p := &pod{account: &account{started: after(7)}, spans: w.spans[1:]}
	p.UID, w.spans[1].pod = "b", p

	w.resume(p, v1alpha1.Pod{UID: "b", Withdrawn: after(10.5), Missing: v1alpha1.Period{Start: after(10.5), End: after(10.6)}}, after(10.7), after(11))

	if lost, _ := harmOf(w, after(100)); lost["a"] != 92 {
		t.Errorf("lost %v, want a still to be missing", lost)
	}
}

// The pod has been given back since, so its mark is gone.
func TestTheNextDrainerKnowsThatAWorkloadWasShortBefore(t *testing.T) {
	first := followFirst(workloadWith("Deployment", 2, served{"a", 0, 0, stays}, served{"b", 8, 0, stays}))
	first.spans[0].detached, first.spans[0].serving, first.Detached = after(5), 1, after(5)
	stored := first.timeline(after(9))

	w := workloadWith("Deployment", 2, served{"a", 0, 12, drained}, served{"b", 8, 0, stays})
	w.resume(followFirst(w), stored, after(9), after(11))

	if lost, _ := harmOf(w, after(100)); len(lost) > 0 {
		t.Errorf("lost %v, although as many pods served as before the drain", lost)
	}
}

// However many drains take a workload's pods, the vacancies add up to what it was short of, second by second.
func TestTheVacanciesAddUpToTheMissingReplicas(t *testing.T) {
	for seed := range uint64(500) {
		dice := rand.New(rand.NewPCG(seed, 0))
		replicas := 1 + dice.IntN(5)
		var pods []served
		for slot := range replicas {
			from := 0
			for i := range dice.IntN(4) {
				until := from + 1 + dice.IntN(20)
				pods = append(pods, served{fmt.Sprint(slot, "-", i), float64(from), float64(until), drained})
				from = max(until+dice.IntN(20)-5, from+1) // some are replaced first
			}
			pods = append(pods, served{fmt.Sprint(slot), float64(from), 0, stays})
		}
		var wantLost, wantOutage float64
		for second := 0.5; second < 200; second++ {
			ready := 0
			for _, p := range pods {
				if p.from < second && (p.how == stays || second < p.until) {
					ready++
				}
			}
			wantLost += float64(max(replicas-ready, 0))
			if ready == 0 {
				wantOutage++
			}
		}

		lost, outage := harmOf(workloadWith("Deployment", replicas, pods...), after(200))

		if math.Abs(sum(lost)-wantLost) > 1e-6 || math.Abs(sum(outage)-wantOutage) > 1e-6 {
			t.Fatalf("seed %d: lost %v and out for %v, want %v and %v in all, of %v", seed, lost, outage, wantLost, wantOutage, pods)
		}
	}
}

func sum(seconds map[string]float64) (total float64) {
	for _, s := range seconds {
		total += s
	}
	return total
}
