package aws_test

import (
	"bytes"
	"context"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastcall/lastcall/test/cloud"
	"github.com/lastcall/lastcall/test/cloud/aws"
	"github.com/lastcall/lastcall/test/lab"
)

func leads(p *lab.Process) bool { return p.Metric("lastcall_leader") == 1 }

// standby starts a second consumer, and waits until it has seen the first one's Lease.
func (s *story) standby() *lab.Process {
	p := s.Queue(s.webhook)
	p.AwaitLog("following")
	return p
}

// The times are logged and not asserted, since they depend on the machine.
func TestADrainCarriesOnAfterItsLeaderIsLost(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		standby bool
		lose    func(leader *lab.Process)
	}{
		"killed and restarted":   {false, func(p *lab.Process) { p.Restart() }},
		"killed with a standby":  {true, func(p *lab.Process) { p.Kill() }},
		"stopped with a standby": {true, func(p *lab.Process) { p.Signal(syscall.SIGTERM); p.AwaitExit() }},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t)
			open := s.blocked("db", s.doomed)
			leader := s.queue()
			if c.standby {
				s.standby()
			}
			s.machine.ScaleIn(ample)
			s.awaitSettled()
			s.Await("news of the drain", func() bool { return s.posts()["draining"] > 0 && s.doomed.Events("Draining") > 0 })

			lost := time.Now()
			c.lose(leader)
			open()
			s.awaitRelease(s.doomed)

			t.Logf("the next eviction came %s later", s.Score().Pods.On(s.doomed)[0].Removed.Sub(lost).Round(10*time.Millisecond))
			s.expectEachPhaseOnce("released", "Released")
		})
	}
}

func TestALeaderThatStopsAnnouncesTheWriteThatWasUnderWay(t *testing.T) {
	s := begin(t)
	var written atomic.Bool
	s.API.Between = func(call lab.Call, server http.Handler) http.Handler {
		if call.Resource != "nodes" || !bytes.Contains(call.Body, []byte(`\"phase\":\"released\"`)) {
			return server
		}
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			answer := httptest.NewRecorder()
			server.ServeHTTP(answer, r)
			written.Store(true)
			time.Sleep(3 * time.Second) // longer than a leader waits for its Terminations
			maps.Copy(w.Header(), answer.Header())
			w.WriteHeader(answer.Code)
			_, _ = answer.Body.WriteTo(w) // a caller that has hung up fails the test
		})
	}
	s.web()
	leader := s.queue()
	s.standby()

	s.machine.ScaleIn(ample)
	s.Await("the write", written.Load)
	leader.Signal(syscall.SIGTERM)

	s.expectEachPhaseOnce("released", "Released")
}

func TestAMessageThatADeadLeaderHeldReachesTheNext(t *testing.T) {
	s := begin(t)
	leader := s.queue()
	lift := s.API.Inject(lab.Fault{Match: lab.Match{Verb: "patch", Resource: "nodes"}, Drop: true})
	s.doomed.Preempt(2 * time.Minute)
	s.Await("a write", func() bool { return len(s.API.Calls(lab.Match{Verb: "patch", Resource: "nodes"})) > 0 })

	leader.Kill()
	lift()
	leader.Restart()

	s.awaitCordon()
	s.awaitSettled()
}

func TestAFollowerWatchesNothing(t *testing.T) {
	s := begin(t)
	s.web()
	s.queue()
	follower := s.standby()

	s.machine.ScaleIn(ample)
	s.awaitRelease(s.doomed)

	calls := follower.Calls().Where(func(c lab.Call) bool { return c.Verb == "list" || c.Verb == "watch" })
	if len(calls) > 0 || leads(follower) {
		t.Errorf("leads %t, and called\n%s", leads(follower), calls)
	}
}

// consumers runs the consumer as a Deployment, as the chart does. It starts with one
// replica, on the given node, and any more land on other nodes.
func (s *story) consumers(first *lab.Node) (scale func(replicas int32)) {
	command := s.QueueCommand(s.webhook)
	s.SetRuntime("lastcall", lab.RuntimeFunc(func(ctx context.Context, pod *lab.Sandbox) error {
		c := command
		c.Name, c.Node = pod.Pod.Name, pod.Node
		p, err := s.Launch(c)
		if err != nil {
			return err
		}
		defer p.Kill()
		pod.SetReady(true)
		select {
		case <-pod.Stopping():
			p.Signal(syscall.SIGTERM)
		case <-ctx.Done():
		}
		select {
		case <-p.Done():
		case <-ctx.Done():
		}
		return ctx.Err()
	}))

	template := s.Template(lab.App{Name: "lastcall", Image: "lastcall"})
	selector := &metav1.LabelSelector{MatchLabels: template.Labels}
	template.Spec.Affinity = &corev1.Affinity{
		NodeAffinity: &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{
			Weight: 100, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{
				Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{first.Name},
			}}},
		}}},
		PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
			LabelSelector: selector, TopologyKey: corev1.LabelHostname,
		}}},
	}
	deployments := s.Client.AppsV1().Deployments(s.System)
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "lastcall"}, Spec: appsv1.DeploymentSpec{Selector: selector, Template: template}}
	_, err := deployments.Create(s.Context(), deployment, metav1.CreateOptions{})
	s.Must(err)
	s.t.Cleanup(func() { s.Must(deployments.Delete(context.Background(), deployment.Name, metav1.DeleteOptions{})) })
	s.awaitConsumer()
	return func(replicas int32) {
		deployment.Spec.Replicas = &replicas
		_, err := deployments.Update(s.Context(), deployment, metav1.UpdateOptions{})
		s.Must(err)
	}
}

func TestALeaderOnADoomedNodeHandsOverToItsPeer(t *testing.T) {
	s := begin(t)
	open := s.blocked("db", s.doomed)
	s.consumers(s.doomed)(2)
	s.Await("the peer", func() bool { return len(s.Processes()) == 2 })
	leader, peer := s.Processes()[0], s.Processes()[1]
	peer.AwaitLog("following")
	s.Node("room") // for the leader's successor

	s.machine.ScaleIn(ample)
	s.Await("the peer to lead", func() bool { return leads(peer) })
	leader.AwaitExit()
	open()

	s.awaitRelease(s.doomed)
	s.expectEachPhaseOnce("released", "Released")
	if own := leader.Calls().Where(func(c lab.Call) bool { return c.Name == leader.Name && c.Verb != "get" }); len(own) > 0 {
		t.Errorf("the leader removed itself:\n%s", own)
	}
}

func TestALoneLeaderOnADoomedNodeGoesLast(t *testing.T) {
	s := begin(t)
	open := s.blocked("db", s.doomed)
	s.consumers(s.doomed)

	s.machine.ScaleIn(ample)
	s.awaitCordon()
	s.Sleep(2 * time.Second)
	open()
	hook := s.awaitResult(s.machine.HoldOf(aws.DrainHook), cloud.Continued)
	s.doomed.AwaitEmpty()

	pods := s.Score().Pods.On(s.doomed)
	if db, own := pods.Of("db")[0], pods.Of("lastcall")[0]; db.Ended.After(hook.Ended) || own.Removed.Before(hook.Ended) {
		t.Errorf("want db gone, then the hook completed (%s), then the leader removed; got\n%s", hook.Ended.Format(time.StampMilli), pods)
	}
}
