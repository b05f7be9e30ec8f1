package install

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastcall/lastcall/drainer/cluster"
	"github.com/lastcall/lastcall/internal/logind"
	"github.com/lastcall/lastcall/test/cloud/aws"
	"github.com/lastcall/lastcall/test/lab"
)

// reclaim puts an app on a node, has the cloud announce the node's end, and sees the app leave.
// The machine stays up, so that Helm can still roll the node's DaemonSet pods.
func reclaim(t *testing.T, w *lab.World, doomed *lab.Node) {
	t.Helper()
	w.Deployment(lab.App{Name: doomed.Name, On: lab.On(doomed)})
	w.Settle()
	began := time.Now()
	doomed.Machine.Preempt(20 * time.Minute)
	doomed.AwaitEmpty()
	w.Await("the Drained Event", func() bool { return doomed.Events("Drained") > 0 })

	if app := w.Score().Apps[doomed.Name]; app.Fewest == 0 || !doomed.Cordoned() {
		t.Errorf("the app had %d pods at worst, and cordoned is %t", app.Fewest, doomed.Cordoned())
	}
	if refused := w.API.Calls(lab.Match{}).Since(began).Where(func(c lab.Call) bool { return c.Status == http.StatusForbidden }); len(refused) > 0 {
		t.Errorf("the chart's roles or policies refused:\n%s", refused)
	}
}

func TestEachModeDrainsAfterInstallAndUpgradeAndUninstalls(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		mode, kind     string
		agents, queues int
	}{
		{"metadata", "", 3, 0},
		{"queue", "Deployment", 0, 2},
		{"queue", "DaemonSet", 0, 3},
		{"both", "Deployment", 3, 2},
		{"both", "DaemonSet", 3, 3},
	} {
		t.Run(c.mode+c.kind, func(t *testing.T) {
			t.Parallel()
			w := lab.New(t, aws.New())
			runFromCheckout(w)
			nodes := w.Pool("node", 3)
			w.Node("fargate", func(n *corev1.Node) {
				n.Labels["eks.amazonaws.com/compute-type"] = "fargate"
				n.Spec.Taints = []corev1.Taint{{Key: "eks.amazonaws.com/compute-type", Effect: corev1.TaintEffectNoSchedule}}
			})
			if c.agents == 0 {
				_, err := w.Client.CoreV1().Namespaces().Patch(t.Context(), w.System, types.MergePatchType,
					[]byte(`{"metadata":{"labels":{"pod-security.kubernetes.io/enforce":"restricted"}}}`), metav1.PatchOptions{})
				w.Must(err)
			}

			r := install(t, w, chart, mode(w, c.mode, c.kind)...)
			if agents, queues := r.pods("agent"), r.pods("queue"); len(agents) != c.agents || len(queues) != c.queues {
				t.Fatalf("%d agents and %d queue consumers, want %d and %d", len(agents), len(queues), c.agents, c.queues)
			} else if c.queues > 0 && queues[0].Spec.NodeName == queues[1].Spec.NodeName {
				t.Errorf("two queue consumers share %s", queues[0].Spec.NodeName)
			}
			reclaim(t, w, nodes[0])

			notes := r.upgrade(append(mode(w, c.mode, c.kind), "drain.margin=7s", "agent.updateStrategy.rollingUpdate.maxUnavailable=3")...)
			if !strings.Contains(notes, "with this same tag") {
				t.Errorf("an upgrade without a digest does not say that the image may be the old one:\n%s", notes)
			}
			for _, pod := range r.pods("") {
				if !slices.Contains(pod.Spec.Containers[0].Args, "--margin=7s") {
					t.Errorf("%s was not upgraded", pod.Name)
				}
			}
			reclaim(t, w, nodes[1])

			r.uninstall()
			if !nodes[0].Cordoned() || !nodes[1].Cordoned() || nodes[2].Cordoned() {
				t.Error("after the uninstall, just the nodes with a live notice should be cordoned")
			}
		})
	}
}

// Not parallel: it must be this release's cleanup that mends the leftovers, and no other's.
func TestUninstallLeavesNothingCordonedOrOrphaned(t *testing.T) {
	w := lab.New(t, aws.New())
	runFromCheckout(w)
	spared, doomed, operators := w.Node("spared"), w.Node("doomed"), w.Node("operators")
	operators.Update(func(n *corev1.Node) { n.Spec.Unschedulable = true })
	// With every node cordoned, no replacement can start, and the drain stays where it is.
	w.Deployment(lab.App{Name: "web", On: lab.On(doomed)})
	w.Settle()
	r := install(t, w, chart, "actions.rebalance=cordon,agent.terminationGracePeriodSeconds=2")

	spared.Machine.(*aws.Machine).Rebalance()
	w.Await("the cordon", spared.Cordoned)
	w.Await("the reading of logind", func() bool { return spared.Object().Annotations[logind.Annotation] != "" })
	doomed.Machine.Preempt(20 * time.Minute)
	orphaned := func() bool {
		return slices.ContainsFunc(w.Pods("web"), func(p *corev1.Pod) bool {
			return metav1.GetControllerOf(p) == nil || p.Labels[cluster.MarkLabel] != ""
		})
	}
	w.Await("web to be detached", func() bool { return orphaned() && len(w.Pods("web")) == 2 })

	r.uninstall()
	w.Await("no pod to be orphaned or marked", func() bool { return !orphaned() })
	w.Settle()
	if spared.Cordoned() || !doomed.Cordoned() || !operators.Cordoned() {
		t.Errorf("cordoned: at risk %t, really going %t, by an operator %t", spared.Cordoned(), doomed.Cordoned(), operators.Cordoned())
	}
	if node := spared.Object(); strings.Contains(fmt.Sprint(node.Annotations, node.Spec.Taints), "lastcall.io/") {
		t.Errorf("left on the node: %v %v", node.Annotations, node.Spec.Taints)
	}
}

// Not parallel, for the same reason.
func TestUninstallFinishesTheDrainOfAMachineThatIsAboutToGo(t *testing.T) {
	w := lab.New(t, aws.New())
	runFromCheckout(w)
	doomed, spare := w.Node("doomed"), w.Node("spare")
	w.StatefulSet(lab.App{Name: "db", On: lab.On(doomed, spare)})
	w.Budget("db", lab.MaxUnavailable("0"))
	w.Settle()
	r := install(t, w, chart, "agent.terminationGracePeriodSeconds=2")
	doomed.Machine.Preempt(150 * time.Second)
	w.Await("the budget to refuse", func() bool { return len(w.API.Calls(lab.Evictions)) > 0 })

	byCleanup := func(c lab.Call) bool { return strings.Contains(c.By, "-cleanup-") }
	var lifted sync.Once
	w.API.Inject(lab.Fault{Match: lab.Match{Resource: lab.Evictions.Resource, Name: "db-0"}, When: func(c lab.Call) bool {
		if byCleanup(c) {
			lifted.Do(func() {
				_ = w.Client.PolicyV1().PodDisruptionBudgets(w.Namespace).Delete(w.Context(), "db", metav1.DeleteOptions{})
			})
		}
		return false
	}})
	r.uninstall()

	old := w.Score().Pods.Of("db").On(doomed)[0]
	if !old.Evicted || old.Fate != lab.StoppedCleanly {
		t.Errorf("after the uninstall: %s", old)
	}
}

func TestWebhookSettingsReachTheProgramsIntact(t *testing.T) {
	t.Parallel()
	var got sync.Map
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got.Store(r.URL.Path+" "+r.Header.Get("X-Key")+" "+string(body), true)
	}))
	t.Cleanup(receiver.Close)
	w := lab.New(t, aws.New())
	runFromCheckout(w)
	doomed := w.Pool("node", 2)[0]
	r := install(t, w, chart, "webhook.url="+receiver.URL+"/s3cret", "webhook.headers=X-Key: s3cret",
		`webhook.template="$$ $(NODE_NAME) {{.Phase}}"`)

	doomed.Machine.Preempt(20 * time.Minute)
	w.Await("the webhook", func() bool {
		_, ok := got.Load(`/s3cret s3cret "$$ $(NODE_NAME) drained"`)
		return ok
	})
	if pod := r.pods("agent")[0]; strings.Contains(pod.String(), "s3cret") {
		t.Errorf("a secret shows in the pod: %s", &pod)
	}
}
