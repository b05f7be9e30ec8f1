package plan

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lastcall/lastcall/drainer/cluster"
	"github.com/lastcall/lastcall/drainer/room"
)

func TestRoomFirst(t *testing.T) {
	type objects = []runtime.Object
	stateful := func(i int, node string, changes ...func(*corev1.Pod)) *corev1.Pod {
		return podOf("StatefulSet", "a", i, node, changes...)
	}
	web := func(i int, node string, changes ...func(*corev1.Pod)) *corev1.Pod {
		return podOf("Deployment", "a", i, node, changes...)
	}
	lone, pair, twoWebs := objects{stateful(0, "n")}, objects{stateful(0, "n"), stateful(1, "n")}, objects{web(0, "n"), web(1, "m"), deploymentOf("a", 2)}
	onlyWeb := objects{web(0, "n"), deploymentOf("a", 1)}
	pending, placed := &corev1.Pod{}, &corev1.Pod{Spec: corev1.PodSpec{NodeName: "m"}}
	finds := func(problem room.Problem) func(*Input) {
		return func(in *Input) { in.Progress.Room["a-0"] = problem }
	}

	// Unless a case says otherwise, no pod has room, 2 min are left, and placeholders can be made.
	for _, c := range []struct {
		name                    string
		objects                 objects
		change                  func(*Input)
		want, wantsPlaceholders string
	}{
		{"a Deployment's replacement asks for the machine", twoWebs, nil, "a-0 replace NoRoom", ""},
		{"a StatefulSet's pod has a placeholder ask", lone, nil, "a-0 wait NoRoom", "a-0"},
		{"so does a Recreate Deployment's", objects{web(0, "n"), deploymentOf("a", 1, recreate)}, nil, "a-0 wait NoRoom", "a-0"},
		{"and one whose replacement was refused", objects{web(0, "n", givenBack), deploymentOf("a", 1)}, nil, "a-0 wait NoRoom", "a-0"},
		{"and the pod that stays", pair, nil, "a-0 keep LastServing; a-1 wait NoRoom", "a-0 a-1"},
		{"a Job's pod does not wait", objects{podOf("Job", "a", 0, "n")}, nil, "a-0 evict Free 30s", ""},
		{"nor does one that is not Ready", objects{stateful(0, "n", unready)}, nil, "a-0 evict Free 30s", "a-0"},
		{"nor one that is pinned", lone, finds(room.Pinned), "a-0 evict OnlyReplica 30s", ""},
		{"a Deployment's only replica serves on, though it is pinned", onlyWeb, finds(room.Pinned), "a-0 replace LastServing", ""},
		{
			"unless the cloud waits for the drain", onlyWeb,
			func(in *Input) { in.Progress.Room["a-0"], in.Drain.Held = room.Pinned, true }, "a-0 evict OnlyReplica 30s", "",
		},
		{"one that would preempt does not wait", lone, finds(room.MustPreempt), "a-0 evict OnlyReplica 30s", ""},
		{"nor one that claims devices", lone, finds(room.CannotTell), "a-0 evict OnlyReplica 30s", ""},
		{"nor any on a host that is shutting down", lone, func(in *Input) { in.Drain.Stopping = true }, "a-0 evict HostStopping 30s", "a-0"},
		{"nor any if nothing can ask", lone, func(in *Input) { in.Progress.Placeholders.Enabled = false }, "a-0 evict OnlyReplica 30s", ""},
		{"nor any on a node that could not be cordoned", lone, func(in *Input) { in.Node.Spec = corev1.NodeSpec{} }, "a-0 evict OnlyReplica 30s", ""},
		{"a refused placeholder is asked for again", lone, func(in *Input) { in.Progress.Placeholders.Refusals["a-0"] = "quota" }, "a-0 evict OnlyReplica 30s", "a-0"},
		{"waiting ends at last call", lone, func(in *Input) { in.Now = at(80) }, "a-0 evict LastCall 30s", "a-0"},

		{
			"a pod that fits is replaced first too, as the drain has to wait", append(objects{podOf("StatefulSet", "b", 0, "n")}, twoWebs...),
			func(in *Input) { in.Progress.Room = map[types.UID]room.Problem{"b-0": room.NodesFull} }, "a-0 replace Replacing; b-0 wait NoRoom", "b-0",
		},
		{
			"but not for a Job's pod, which does not wait", append(objects{podOf("Job", "b", 0, "n")}, twoWebs...),
			func(in *Input) { in.Progress.Room = map[types.UID]room.Problem{"b-0": room.NodesFull} }, "a-0 evict Free 30s; b-0 evict Free 30s", "",
		},

		{"a long grace is not spent on waiting", objects{stateful(0, "n", grace(100)), stateful(1, "m")}, func(in *Input) { in.Now = at(10) }, "a-0 evict Free 1m40s", "a-0"},
		{"nor on a replacement", objects{web(0, "n", grace(100), detached), web(1, "m"), deploymentOf("a", 2)}, func(in *Input) { in.Now = at(10) }, "a-0 evict Free 1m40s", ""},
		{"unless the pod is the last", objects{stateful(0, "n", grace(600))}, nil, "a-0 wait NoRoom", "a-0"},
		{"or a budget holds it", objects{stateful(0, "n", grace(600)), stateful(1, "m"), budgetOf("b", "a", 0)}, nil, "a-0 wait NoRoom", "a-0"},

		{"the scheduler has the last word", lone, func(in *Input) { in.Progress.Room, in.Progress.Placeholders.Pods["a-0"] = nil, pending }, "a-0 wait NoRoom", "a-0"},
		{"and then the pod goes", lone, func(in *Input) { in.Progress.Room, in.Progress.Placeholders.Pods["a-0"] = nil, placed }, "a-0 evict OnlyReplica 30s", "a-0"},
		{
			"the pod that stays gives the only room up", pair,
			func(in *Input) {
				in.Progress.Room["a-0"], in.Progress.Placeholders.Pods = room.Fits, map[types.UID]*corev1.Pod{"a-0": placed, "a-1": pending}
			},
			"a-0 keep LastServing; a-1 wait NoRoom", "a-1",
		},
		{
			"no machine idles while a pod finishes its work", objects{stateful(0, "n", annotated(cluster.DoNotDisrupt, "true"))},
			func(in *Input) { in.Drain = Drain{Start: t0, Deadline: at(3600), CloudWaits: true} }, "a-0 wait DoNotDisrupt", "",
		},
		{
			"with no survey, a sibling that cannot be placed says enough", append(objects{web(2, "", unplaced)}, twoWebs...),
			func(in *Input) { in.Progress = Progress{} }, "a-0 replace NoRoom", "",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			in := Input{Rules: DefaultRules(), Cluster: cluster.New(c.objects...), Node: draining("n"), Drain: notice(120), Now: t0}
			in.Progress.Room = map[types.UID]room.Problem{"a-0": room.NodesFull, "a-1": room.NodesFull}
			in.Progress.Placeholders = Placeholders{Enabled: true, Pods: map[types.UID]*corev1.Pod{}, Refusals: map[types.UID]string{}}
			if c.change != nil {
				c.change(&in)
			}
			made := Make(in)
			wanted := map[*corev1.Pod]bool{}
			for _, pod := range made.Placeholders {
				wanted[pod] = true
			}
			var names []string
			for _, step := range made.Steps {
				if wanted[step.Pod] {
					names = append(names, step.Pod.Name)
				}
			}
			if got, placeholders := summary(made), strings.Join(names, " "); got != c.want || placeholders != c.wantsPlaceholders {
				t.Errorf("got  %s, and placeholders for %q\nwant %s, and placeholders for %q", got, placeholders, c.want, c.wantsPlaceholders)
			}
		})
	}
}

func TestKeepingCapacity(t *testing.T) {
	service := &corev1.Service{ObjectMeta: named("a"), Spec: corev1.ServiceSpec{Selector: map[string]string{"app": "a"}}}
	half := func(d *appsv1.Deployment) {
		d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromString("50%"))}
	}
	const allGo = "a-0 evict Free 30s; a-1 evict Free 30s; a-2 evict Free 30s"
	for _, c := range []struct {
		name    string
		objects []runtime.Object
		notice  float64
		want    string
	}{
		{"a quarter goes at once", []runtime.Object{deploymentOf("a", 4), service}, 120, "a-0 replace KeepsCapacity; a-1 replace KeepsCapacity; a-2 evict Free 30s"},
		{"or what the rollout allows", []runtime.Object{deploymentOf("a", 4, half), service}, 120, "a-0 replace KeepsCapacity; a-1 evict Free 30s; a-2 evict Free 30s"},
		{"none, if one is missing already", []runtime.Object{deploymentOf("a", 5), service}, 120, "a-0 replace KeepsCapacity; a-1 replace KeepsCapacity; a-2 replace KeepsCapacity"},
		{
			"none that a detached pod counts on", []runtime.Object{deploymentOf("a", 4), service, podOf("Deployment", "a", 8, "o", detached), draining("o")}, 120,
			"a-0 replace KeepsCapacity; a-1 replace KeepsCapacity; a-2 replace KeepsCapacity",
		},
		{"all, with no Service", []runtime.Object{deploymentOf("a", 4)}, 120, allGo},
		{"all, if a budget says so", []runtime.Object{deploymentOf("a", 4), service, budgetOf("b", "a", 3)}, 120, allGo},
		{"all, if waiting would cost grace", []runtime.Object{deploymentOf("a", 4), service}, 35, allGo},
	} {
		snapshot := cluster.New(c.objects...)
		for i, node := range []string{"n", "n", "n", "m"} {
			snapshot.Add(podOf("Deployment", "a", i, node))
		}
		if got := summary(planOf(snapshot, draining("n"), notice(c.notice), t0)); got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", c.name, got, c.want)
		}
	}
}
