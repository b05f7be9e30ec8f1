package plan

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/lastcall/lastcall/drainer/cluster"
)

func summary(plan Plan) string {
	var steps []string
	for _, s := range plan.Steps {
		text := s.Pod.Name + " " + string(s.Action) + " " + string(s.Reason)
		if s.Grace > 0 {
			text += " " + s.Grace.String()
		}
		steps = append(steps, text)
	}
	return strings.Join(steps, "; ")
}

func TestAPodAndItsReplacementCountOnceInWhatServedBefore(t *testing.T) {
	dead := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "dead"}}
	dead.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
	last := podOf("Deployment", "a", 0, "n")
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}}
	objects := cluster.New(deploymentOf("a", 3), dead, last, podOf("Deployment", "a", 1, "dead", unready),
		podOf("Deployment", "a", 2, "n", detached), podOf("Deployment", "a", 3, "m"))

	p := newPlanner(Input{Rules: DefaultRules(), Cluster: objects, Node: node, Drain: notice(120), Now: at(10)})

	if got := p.servingBefore(last); got != 2 {
		t.Errorf("%d served, want the 2 of 3 replicas whose nodes work", got)
	}
}

func TestPlan(t *testing.T) {
	type objects = []runtime.Object
	spot := notice(120)
	const fortnight = 14 * 24 * 3600
	weeks := Drain{Start: t0, Deadline: at(fortnight), CloudWaits: true, CanWait: true}
	with := func(change func(*Drain)) Drain { d := spot; change(&d); return d }
	noQuota := func(d *appsv1.Deployment) {
		d.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue}}
	}
	rolling := func(d *appsv1.Deployment) { d.Status.Replicas, d.Status.UpdatedReplicas = 2, 1 }
	for _, c := range []struct {
		name    string
		objects objects
		drain   Drain
		now     float64
		want    string
	}{
		{"a long grace is cut to fit", objects{podOf("", "a", 0, "n", grace(600))}, notice(30), 0.5, "a-0 evict Free 24s"},
		{"no grace becomes one second", objects{podOf("", "a", 0, "n", grace(0))}, spot, 0, "a-0 evict Free 1s"},
		{"a passed deadline leaves one second", objects{podOf("", "a", 0, "n")}, spot, 130, "a-0 evict LastCall 1s"},
		{"a passed start time shortens nothing", objects{podOf("", "a", 0, "n")}, with(func(d *Drain) { d.NotBefore = true }), 130, "a-0 evict LastCall 30s"},
		{"a DaemonSet's pod stays", objects{podOf("DaemonSet", "a", 0, "n")}, spot, 119, "a-0 leave NodesOwn"},
		{"a bare pod may survive a reboot", objects{podOf("", "a", 0, "n")}, with(func(d *Drain) { d.MachineReturns = true }), 0, "a-0 leave MaySurvive"},
		{"a Job's pods go together", objects{podOf("Job", "a", 0, "n"), podOf("Job", "a", 1, "n")}, spot, 0, "a-0 evict Free 30s; a-1 evict Free 30s"},
		{"a lone StatefulSet replica goes", objects{podOf("StatefulSet", "a", 0, "n")}, spot, 0, "a-0 evict OnlyReplica 30s"},
		{"a lone Recreate replica goes", objects{podOf("Deployment", "a", 0, "n"), deploymentOf("a", 1, recreate)}, spot, 0, "a-0 evict OnlyReplica 30s"},
		{"a lone replica is replaced first", objects{podOf("Deployment", "a", 0, "n"), deploymentOf("a", 1)}, spot, 0, "a-0 replace LastServing"},
		{"but not on a host that is shutting down", objects{podOf("Deployment", "a", 0, "n"), deploymentOf("a", 1)}, with(func(d *Drain) { d.Stopping = true }), 0, "a-0 evict HostStopping 30s"},
		{"it waits for its replacement", objects{podOf("Deployment", "a", 0, "n", detached), podOf("Deployment", "a", 1, "m", unready), deploymentOf("a", 1)}, spot, 79, "a-0 wait Replacing"},
		{"until its last call", objects{podOf("Deployment", "a", 0, "n", detached), deploymentOf("a", 1)}, spot, 80, "a-0 evict LastCall 30s"},
		{"however long that takes", objects{podOf("Deployment", "a", 0, "n", detached), deploymentOf("a", 1)}, notice(3600), 3000, "a-0 wait Replacing"},
		{"or until that is Ready", objects{podOf("Deployment", "a", 0, "n", detached), podOf("Deployment", "a", 1, "m"), deploymentOf("a", 1)}, spot, 1, "a-0 evict Free 30s"},
		{"or no longer wanted", objects{podOf("Deployment", "a", 0, "n", detached), deploymentOf("a", 0)}, spot, 1, "a-0 delete Unwanted 30s"},
		{"a pod whose replacement is refused is given back", objects{podOf("Deployment", "a", 0, "n", detached), deploymentOf("a", 1, noQuota)}, spot, 1, "a-0 keep Replacing"},
		{"and then makes way", objects{podOf("Deployment", "a", 0, "n", givenBack), deploymentOf("a", 1)}, spot, 1, "a-0 evict OnlyReplica 30s"},
		{
			"or, behind a budget, is tried again alone",
			objects{podOf("Deployment", "a", 0, "n", givenBack), podOf("Deployment", "a", 1, "n", givenBack), deploymentOf("a", 2), budgetOf("a", "a", 0)},
			spot, 10, "a-0 replace LastServing; a-1 evict Free 30s",
		},
		{
			"each Ready replacement frees one pod",
			objects{podOf("Deployment", "a", 0, "n", detached), podOf("Deployment", "a", 1, "n", detached), podOf("Deployment", "a", 2, "m"), deploymentOf("a", 2)},
			spot, 1, "a-0 wait Replacing; a-1 evict Free 30s",
		},
		{
			"one of three stays",
			objects{podOf("Deployment", "a", 0, "n"), podOf("Deployment", "a", 1, "n"), podOf("Deployment", "a", 2, "n"), deploymentOf("a", 3)},
			spot, 0, "a-0 wait LastServing; a-1 evict Free 30s; a-2 evict Free 30s",
		},
		{"a kept pod outwaits the gap before its sibling is recreated", objects{podOf("StatefulSet", "a", 0, "n", kept)}, spot, 1, "a-0 wait LastServing"},
		{"the first in line marks itself", objects{podOf("StatefulSet", "a", 0, "n"), podOf("StatefulSet", "a", 1, "m"), draining("m")}, spot, 0, "a-0 keep LastServing"},
		{"the second waits for that", objects{podOf("StatefulSet", "a", 1, "n"), podOf("StatefulSet", "a", 0, "m"), draining("m")}, spot, 0, "a-1 wait LastServing"},
		{"then goes", objects{podOf("StatefulSet", "a", 1, "n"), podOf("StatefulSet", "a", 0, "m", kept), draining("m")}, spot, 0, "a-1 evict Free 30s"},
		{"or goes when no eviction can still be on its way", objects{podOf("StatefulSet", "a", 1, "n"), podOf("StatefulSet", "a", 0, "m"), draining("m")}, spot, 35, "a-1 evict Free 30s"},
		{"the first in line never counts on another's mark", objects{podOf("StatefulSet", "a", 0, "n"), podOf("StatefulSet", "a", 1, "m", kept), draining("m")}, spot, 0, "a-0 keep LastServing"},
		{"a StatefulSet says that a sibling will come", objects{podOf("StatefulSet", "a", 0, "n"), statefulSetOf("a", 2)}, spot, 0, "a-0 wait LastServing"},
		{"or that none will", objects{podOf("StatefulSet", "a", 0, "n", kept), statefulSetOf("a", 1)}, spot, 0, "a-0 evict OnlyReplica 30s"},
		{"a sibling on a cordoned node is not counted on", objects{podOf("StatefulSet", "a", 0, "n"), podOf("StatefulSet", "a", 1, "m"), cordoned("m")}, spot, 29, "a-0 wait LastServing"},
		{"until it has outlasted any kubectl drain", objects{podOf("StatefulSet", "a", 0, "n"), podOf("StatefulSet", "a", 1, "m"), cordoned("m")}, spot, 30, "a-0 evict ServesFromCordoned 30s"},
		{"with weeks in hand every replica is replaced first", objects{podOf("Deployment", "a", 0, "n"), podOf("Deployment", "a", 1, "m"), deploymentOf("a", 2)}, weeks, 0, "a-0 replace Replacing"},
		{"and none follows one that found no room", objects{podOf("StatefulSet", "a", 0, "n"), podOf("StatefulSet", "a", 1, "m"), podOf("StatefulSet", "a", 2, "", unplaced)}, weeks, 0, "a-0 wait NoRoom"},
		{"until the last hour", objects{podOf("StatefulSet", "a", 0, "n"), podOf("StatefulSet", "a", 1, "m"), podOf("StatefulSet", "a", 2, "", unplaced)}, weeks, fortnight - 3600, "a-0 evict Free 30s"},
		{"a guessed deadline cuts no grace", objects{podOf("", "a", 0, "n", grace(600))}, with(func(d *Drain) { d.Guessed = true }), 0, "a-0 evict Free 10m0s"},
		{
			"pods behind a tight budget are replaced side by side",
			objects{podOf("Deployment", "a", 0, "n"), podOf("Deployment", "a", 1, "n"), podOf("Deployment", "a", 2, "n"), podOf("Deployment", "a", 3, "m"), deploymentOf("a", 4), budgetOf("b", "a", 1)},
			spot, 0, "a-0 evict Free 30s; a-1 replace Budget; a-2 replace Budget",
		},
		{"a pod is asked though its budget looks closed", objects{podOf("", "a", 0, "n"), budgetOf("b", "a", 0)}, spot, 0, "a-0 evict Free 30s"},
		{"an unready pod is tried despite its budget", objects{podOf("", "a", 0, "n", unready), budgetOf("b", "a", 0)}, spot, 0, "a-0 evict Free 30s"},
		{"a lone critical pod goes last", objects{podOf("", "a", 0, "n", critical), podOf("", "b", 0, "n", stopping)}, spot, 0, "a-0 wait GoesLast; b-0 wait Stopping"},
		{"but does not wait for a DaemonSet", objects{podOf("", "a", 0, "n", critical), podOf("DaemonSet", "b", 0, "n")}, spot, 0, "a-0 evict Free 30s; b-0 leave NodesOwn"},
		{"do-not-disrupt counts if the cloud waits", objects{podOf("Job", "a", 0, "n", annotated(cluster.DoNotDisrupt, "true"))}, with(func(d *Drain) { d.CloudWaits = true }), 0, "a-0 wait DoNotDisrupt"},
		{"but leaves time to be replaced", objects{podOf("Deployment", "a", 0, "n", annotated(cluster.DoNotDisrupt, "true")), deploymentOf("a", 1)}, Drain{Start: t0, Deadline: at(3600), CloudWaits: true}, 1780, "a-0 replace LastServing"},
		{"which is an hour at most", objects{podOf("Deployment", "a", 0, "n", annotated(cluster.DoNotDisrupt, "true")), deploymentOf("a", 1)}, weeks, fortnight - 3700, "a-0 wait DoNotDisrupt"},
		{"a lone replica is replaced first in the middle of a rollout", objects{podOf("Deployment", "a", 0, "n"), podOf("Deployment", "a", 1, "n", unready), deploymentOf("a", 1, rolling)}, spot, 0, "a-0 replace LastServing; a-1 evict Free 30s"},
		{"a last call that is a moment late costs no grace", objects{podOf("", "a", 0, "n")}, spot, 80.02, "a-0 evict LastCall 30s"},
		{"do-not-disrupt does not count in a preemption", objects{podOf("Job", "a", 0, "n", annotated(cluster.SafeToEvict, "false"))}, spot, 0, "a-0 evict Free 30s"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := summary(planOf(cluster.New(c.objects...), draining("n"), c.drain, at(c.now))); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestLastCallLeavesHalfTheDrainForWaiting(t *testing.T) {
	for _, c := range []struct {
		grace        int64
		notice, want float64
	}{{60, 120, 50}, {10, 120, 100}, {600, 30, 10}, {1 << 62, 30, 10}} {
		if got := DefaultRules().LastCall(podOf("", "a", 0, "n", grace(c.grace)), notice(c.notice)); !got.Equal(at(c.want)) {
			t.Errorf("grace %d, notice %v: last call after %s, want %v s", c.grace, c.notice, got.Sub(t0), c.want)
		}
	}
}

func TestTheMarginDoublesWhereTheNoticeAllows(t *testing.T) {
	for seconds, want := range map[float64]int{15: 5, 30: 5, 64: 8, 79.5: 10, 120: 10, 1e6: 10} {
		if got := DefaultRules().MarginFor(notice(seconds)); got != time.Duration(want)*time.Second {
			t.Errorf("a notice of %v s has a margin of %s, want %d s", seconds, got, want)
		}
	}
}

func TestOnlyAClearTrueAllowsASecondCopy(t *testing.T) {
	for value, allowed := range map[string]bool{"true": true, "True ": true, "false": false, "False": false, "no": false, "": false, "ture": false} {
		pod := podOf("Deployment", "a", 0, "n", annotated(cluster.OptOut, value))
		if obstacle := ObstacleTo(cluster.New(deploymentOf("a", 1)), pod); obstacle.Exists() == allowed {
			t.Errorf("%q gives the obstacle %v", value, obstacle)
		}
	}
}

func TestHeldDrainWaitsForVolumesThenLoadBalancers(t *testing.T) {
	attachment := func(volume string) *storagev1.VolumeAttachment {
		return &storagev1.VolumeAttachment{ObjectMeta: named(volume), Spec: storagev1.VolumeAttachmentSpec{
			NodeName: "n", Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &volume},
		}}
	}
	logs := podOf("DaemonSet", "logs", 0, "n", func(pod *corev1.Pod) {
		pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "spool"}}}}
	})
	c := cluster.New(logs, attachment("pv-data"), attachment("pv-spool"),
		&corev1.PersistentVolumeClaim{ObjectMeta: named("spool"), Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "pv-spool"}},
		&corev1.Service{ObjectMeta: named("front"), Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer}})
	d := Drain{Start: t0, Deadline: at(3600), Held: true, Excluded: at(1)}
	expect := func(now float64, awaited Awaited, done bool) {
		t.Helper()
		if plan := planOf(c, draining("n"), d, at(now)); plan.Awaits != awaited || plan.Done != done {
			t.Errorf("at %v s: waiting for %v, done %v; want %v, %v", now, plan.Awaits, plan.Done, awaited, done)
		}
	}
	expect(10, AwaitsVolume, false)
	expect(3600, AwaitsVolume, true)
	c.Remove(attachment("pv-data"))
	expect(120, AwaitsLoadBalancers, false)
	expect(121, AwaitsNothing, true)
}

func TestTheOnlyIngressNodeStaysInItsLoadBalancerUnlessTheCloudWaits(t *testing.T) {
	c := cluster.New(podOf("DaemonSet", "ingress", 0, "n"), &corev1.Service{ObjectMeta: named("ingress"), Spec: corev1.ServiceSpec{
		Type: corev1.ServiceTypeLoadBalancer, ExternalTrafficPolicy: corev1.ServiceExternalTrafficPolicyLocal, Selector: map[string]string{"app": "ingress"},
	}})
	for _, held := range []bool{false, true} {
		if got := planOf(c, draining("n"), Drain{Start: t0, Deadline: at(3600), Held: held}, t0).Exclude; got != held {
			t.Errorf("held %v: excluded %v", held, got)
		}
	}
}

func TestAProcessThatComesLateReadsTheClusterAndAsksEachPodFirst(t *testing.T) {
	c := cluster.New(podOf("Deployment", "a", 0, "n", detached), podOf("Job", "b", 0, "n"), podOf("Deployment", "c", 0, "n"))
	reading := Progress{Reads: cluster.Reads{Loading: true, Partial: true}, Listed: at(60)}
	for now, want := range map[float64]string{
		61: "a-0 wait Loading; b-0 wait Loading; c-0 wait Loading",
		70: "a-0 wait Loading; b-0 evict Free 30s; c-0 wait LastServing",
	} {
		if got := summary(planWith(c, draining("n"), notice(120), reading, at(now))); got != want {
			t.Errorf("at %v s: %s, want %s", now, got, want)
		}
	}
	if planWith(c, draining("n"), notice(120), Progress{Dated: at(130)}, at(130)).Done {
		t.Error("done before any pod was told to stop")
	}
}

func TestOvertimeDrainWaitsOutEachGrace(t *testing.T) {
	c := cluster.New(podOf("", "a", 0, "n", func(pod *corev1.Pod) { pod.DeletionTimestamp = ptr.To(metav1.NewTime(at(60))) }))
	d := Drain{Start: t0, Deadline: at(-10), NotBefore: true}
	plan := planOf(c, draining("n"), d, at(20))
	if plan.Done || !plan.Wake.Equal(at(65)) {
		t.Errorf("done %v, wake after %s; want to wait until %s", plan.Done, plan.Wake.Sub(t0), 65*time.Second)
	}
}

func TestNoPlanCountsOnANodeWhoseCordonTheSnapshotHasYetToShow(t *testing.T) {
	c := cluster.New(podOf("StatefulSet", "a", 0, "n"), podOf("StatefulSet", "a", 1, "m"))
	for want, others := range map[string]map[string]*corev1.Node{"a-0 keep LastServing": {"m": {}}, "a-0 evict Free 30s": nil} {
		if got := summary(planWith(c, draining("n"), notice(120), Progress{Draining: others}, t0)); got != want {
			t.Errorf("beside %v: %s, want %s", others, got, want)
		}
	}
}

func TestOnePodOfADeploymentThatServesOnlyFromDrainingNodesLeads(t *testing.T) {
	c := cluster.New(deploymentOf("a", 3), podOf("Deployment", "a", 0, "n"), podOf("Deployment", "a", 1, "n"), podOf("Deployment", "a", 2, "n"),
		podOf("Deployment", "a", 9, "n", func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodFailed }))
	var got []Priority
	for _, step := range planOf(c, draining("n"), notice(120), t0).Steps {
		got = append(got, step.Priority)
	}
	if want := []Priority{Ordinary, Leads, Follows, Last}; !slices.Equal(got, want) {
		t.Errorf("the priorities are %v, want %v", got, want)
	}
}

func TestTheManualListsTheRulesInOrder(t *testing.T) {
	page, err := os.ReadFile("../../docs/drain.md")
	if err != nil {
		t.Fatal(err)
	}
	var listed, names []string
	for _, row := range regexp.MustCompile(`(?m)^\| \d+ \| \*\*(.*?)\*\* \|`).FindAllSubmatch(page, -1) {
		listed = append(listed, string(row[1]))
	}
	for _, rule := range rules {
		names = append(names, rule.name)
	}
	if !slices.Equal(listed, names) {
		t.Errorf("docs/drain.md lists\n%q\nand the planner has\n%q", listed, names)
	}
}

func TestAPodThatWasFoundOnTheNodeIsNoReturningOneWhateverItsAge(t *testing.T) {
	future := func(pod *corev1.Pod) { pod.CreationTimestamp.Time = at(180) }
	c := cluster.New(podOf("Job", "a", 0, "n", future), podOf("Job", "a", 1, "n", future))
	progress := Progress{Found: map[types.UID]bool{"a-0": true}, Returned: map[cluster.Workload][]time.Time{{Namespace: "shop", Kind: "Job", Name: "a"}: {t0, t0}}}
	if got, want := summary(planWith(c, draining("n"), notice(600), progress, at(5))), "a-0 evict Free 30s; a-1 leave KeepsReturning"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestADetachedPodWaitsForAsManyPodsAsServedBeforeIt(t *testing.T) {
	web := deploymentOf("a", 3)
	served := func(count int32) *corev1.Pod {
		pod := cluster.Detach(podOf("Deployment", "a", 0, "n"), web, count)
		pod.OwnerReferences = nil
		return pod
	}
	for count, want := range map[int32]string{2: "a-0 evict Free 30s", 3: "a-0 wait Replacing"} {
		c := cluster.New(web, served(count), podOf("Deployment", "a", 1, "m"), podOf("Deployment", "a", 2, "m"), podOf("Deployment", "a", 3, "", unplaced))
		if got := summary(planOf(c, draining("n"), notice(120), t0)); got != want {
			t.Errorf("%d served before: %s, want %s", count, got, want)
		}
	}
}

func TestAScaleDownThatLeavesOnlyASiblingOnACordonedNodeBlocksNoDrain(t *testing.T) {
	for _, c := range []struct {
		before, replicas int32
		at               time.Time
		want             string
	}{
		{2, 1, at(29), "a-0 wait LastServing"},
		{2, 1, at(30), "a-0 evict ServesFromCordoned 30s"},
		{2, 2, at(30), "a-0 wait Replacing"},
		{1, 1, at(30), "a-0 wait LastServing"},
	} {
		pod := cluster.Detach(podOf("Deployment", "a", 0, "n"), deploymentOf("a", c.before), c.before)
		pod.OwnerReferences = nil
		snapshot := cluster.New(deploymentOf("a", c.replicas), pod, podOf("Deployment", "a", 1, "m"), cordoned("m"))
		if got := summary(planOf(snapshot, draining("n"), notice(3600), c.at)); got != c.want {
			t.Errorf("from %d to %d replicas, after %s: %s, want %s", c.before, c.replicas, c.at.Sub(t0), got, c.want)
		}
	}
}

func TestAtLastCallOnlyAnEvictionThatHangsLeadsToADeletion(t *testing.T) {
	c := cluster.New(podOf("Deployment", "a", 0, "n"), deploymentOf("a", 1))
	for action, want := range map[Action]string{Evict: "a-0 delete LastCall 30s", Replace: "a-0 evict LastCall 30s"} {
		hanging := map[types.UID]Request{"a-0": {Action: action, Result: Pending, Decided: at(60), Sent: at(60)}}
		if got := summary(planWith(c, draining("n"), notice(120), Progress{Requests: hanging}, at(80))); got != want {
			t.Errorf("while a request to %s it hangs: %s, want %s", action, got, want)
		}
	}
}

func TestReplicasThatShareAVolumeLeaveTogether(t *testing.T) {
	mounting := func(pod *corev1.Pod) {
		pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	}
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: named("data"), Spec: corev1.PersistentVolumeClaimSpec{AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}}}
	c := cluster.New(claim, deploymentOf("a", 2), podOf("Deployment", "a", 0, "n", mounting), podOf("Deployment", "a", 1, "m", mounting, unready))
	if got, want := summary(planOf(c, draining("n"), notice(120), t0)), "a-0 evict OnlyReplica 30s"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestADeadNodesPodHasHadItsGraceByTheCloudsClock(t *testing.T) {
	dead := draining("n")
	dead.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
	c := cluster.New(podOf("", "a", 0, "n", func(pod *corev1.Pod) {
		pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = new(metav1.NewTime(at(210))), new(int64(30))
	}))
	for now, want := range map[float64]string{29: "a-0 wait Stopping", 30: "a-0 leave NodeNotReady"} {
		if got := summary(planWith(c, dead, notice(3600), Progress{Listed: t0}, at(now))); got != want {
			t.Errorf("at %v s: %s, want %s", now, got, want)
		}
	}
}

func TestASuccessorDoesNotCountOnThePodThatWaitedForIt(t *testing.T) {
	readyAt := func(seconds float64) func(*corev1.Pod) {
		return func(pod *corev1.Pod) { pod.Status.Conditions[0].LastTransitionTime = metav1.NewTime(at(seconds)) }
	}
	first := cluster.Keep(podOf("StatefulSet", "a", 0, "m"), at(-30))
	for since, want := range map[float64]string{-60: "a-1 evict Free 30s", -1: "a-1 wait LastServing"} {
		c := cluster.New(first, draining("m"), podOf("StatefulSet", "a", 1, "n", readyAt(since)))
		if got := summary(planOf(c, draining("n"), notice(120), t0)); got != want {
			t.Errorf("Ready since %v s: %s, want %s", since, got, want)
		}
	}
}
