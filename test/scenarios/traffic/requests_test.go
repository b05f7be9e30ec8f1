package traffic_test

import (
	"maps"
	"slices"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastcall/lastcall/test/cloud/aws"
	"github.com/lastcall/lastcall/test/lab"
	"github.com/lastcall/lastcall/test/traffic"
)

const proxyLag = time.Second

// layout is where a service's replicas are when every node that has one is reclaimed.
type layout struct {
	replicas, nodes int
	budget          lab.Limit
}

var layouts = map[string]layout{
	"one replica":                      {replicas: 1, nodes: 1},
	"one replica, minAvailable 1":      {replicas: 1, nodes: 1, budget: lab.MinAvailable("1")},
	"one replica, maxUnavailable 0":    {replicas: 1, nodes: 1, budget: lab.MaxUnavailable("0")},
	"three replicas on the node":       {replicas: 3, nodes: 1},
	"two replicas on two doomed nodes": {replicas: 2, nodes: 2},
}

// trial is what differs between a reclaim that fails no request and its controls.
type trial struct {
	notice time.Duration
	flags  []string
	edit   func(*corev1.PodTemplateSpec)
	queue  bool // in place of the agents
}

// reclaim keeps requests flowing from before the notice until the old pods are gone
// and each new one has served.
func reclaim(t *testing.T, l layout, trial trial) (traffic.Counts, lab.Score) {
	t.Helper()
	t.Parallel()
	w := lab.New(t, aws.New())
	pods := traffic.NewRuntime(t, w)
	doomed := w.Pool("doomed", l.nodes)
	spare := w.Node("spare")
	w.Deployment(traffic.Graceful(lab.App{
		Name: "web", Replicas: l.replicas, On: doomed, Start: 2500 * time.Millisecond, Stop: 5 * time.Second, Edit: trial.edit,
	}))
	w.Service("web")
	if l.budget != nil {
		w.Budget("web", l.budget)
	}
	if trial.queue {
		w.Queue(trial.flags...)
	} else {
		for _, n := range doomed {
			w.Agent(n, trial.flags...)
		}
	}
	w.Settle()
	load := pods.Proxy("web", proxyLag).Load()
	w.Await("each replica to serve", func() bool { return len(load.Counts().Served) == l.replicas })
	if before := load.Counts(); before.Failures > 0 {
		t.Fatalf("before the notice: %v", before)
	}

	for _, n := range doomed {
		n.Preempt(trial.notice)
	}
	for _, n := range doomed {
		n.AwaitEmpty()
		n.PowerOff()
	}
	w.Await("each replacement to serve", func() bool {
		served := load.Counts().Served
		return len(w.Score().Pods.On(spare).Where(func(p lab.PodScore) bool { return served[p.Name] > 0 })) == l.replicas
	})
	counts := load.Stop()
	t.Log(counts)
	return counts, w.Score()
}

func wantNoFailure(t *testing.T, l layout, trial trial) {
	t.Helper()
	counts, score := reclaim(t, l, trial)
	if counts.Failures > 0 || score.Outage() > 0 {
		t.Errorf("%d requests failed, and web was out for %s", counts.Failures, score.Outage())
	}
	if old := score.Pods.Removed(); slices.ContainsFunc(old, func(p lab.PodScore) bool { return !p.Evicted || p.Fate != lab.StoppedCleanly }) {
		t.Errorf("want each pod evicted and stopped cleanly, got:\n%v", old)
	}
}

func eachLayout(t *testing.T, story func(*testing.T, layout)) {
	t.Helper()
	t.Parallel()
	for _, name := range slices.Sorted(maps.Keys(layouts)) {
		t.Run(name, func(t *testing.T) { story(t, layouts[name]) })
	}
}

func TestReclaimFailsNoRequest(t *testing.T) {
	eachLayout(t, func(t *testing.T, l layout) { wantNoFailure(t, l, trial{notice: ample}) })
}

func TestReclaimHeardFromTheQueueFailsNoRequest(t *testing.T) {
	wantNoFailure(t, layouts["two replicas on two doomed nodes"], trial{notice: ample, queue: true})
}

func TestWithTheRulesOffRequestsFail(t *testing.T) {
	eachLayout(t, func(t *testing.T, l layout) {
		// The notice is short, because a budget now holds its pod until last call.
		counts, _ := reclaim(t, l, trial{notice: 20 * time.Second, flags: []string{"--keep-serving=false", "--replace-first=false"}})
		if counts.Errors[traffic.NoEndpoints] == 0 {
			t.Error("want requests that found no endpoint")
		}
	})
}

func TestWithoutPreStopRequestsFail(t *testing.T) {
	eachLayout(t, func(t *testing.T, l layout) {
		counts, score := reclaim(t, l, trial{notice: ample, edit: func(pod *corev1.PodTemplateSpec) { pod.Spec.Containers[0].Lifecycle = nil }})
		if counts.Errors[traffic.Unreachable] == 0 || score.Outage() > 0 {
			t.Errorf("want requests sent to a pod that had exited, though one was always Ready; web was out for %s", score.Outage())
		}
	})
}

// The counts above mean something only if the lab's kubelet is as hard on a process as a real one.
func TestRealProcessIsKilledAtGraceEndAndAtPowerOff(t *testing.T) {
	s := newScene(t)
	traffic.NewRuntime(t, s.World)
	s.Pod(traffic.Graceful(lab.App{Name: "slow", On: lab.On(s.doomed), Stop: time.Hour, Grace: 2 * time.Second}))
	s.Pod(traffic.Graceful(lab.App{Name: "unwarned", On: lab.On(s.spare)}))
	s.Settle()

	for _, p := range s.Processes() {
		p.Signal(syscall.SIGSTOP) // or it could exit on the SIGTERM that follows an overlong preStop
	}
	s.Must(s.Client.CoreV1().Pods(s.Namespace).Delete(s.Context(), "slow", metav1.DeleteOptions{}))
	s.spare.PowerOff()
	for _, p := range s.Processes() {
		if status := p.AwaitExit(); status != -1 {
			t.Errorf("%s exited with status %d, want it killed", p.Name, status)
		}
	}
	s.doomed.AwaitEmpty()
	if score := s.Score(); s.original("slow").Fate != lab.KilledAtGraceEnd || len(score.Lost().Of("unwarned")) != 1 {
		t.Errorf("scored as:\n%v", score)
	}
}
