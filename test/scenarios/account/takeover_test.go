package account

import (
	"strings"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastcall/lastcall/api/v1alpha1"
	"github.com/lastcall/lastcall/test/cloud/aws"
	"github.com/lastcall/lastcall/test/lab"
)

// outageUnderWay has a drain evict a lone pod, and returns once its Termination says so.
func (s *story) outageUnderWay() {
	s.t.Helper()
	s.doomed.Machine.Preempt(ample)
	s.doomed.AwaitTermination("to tell of the outage", isDown)
}

func (s *story) awaitRecovery(app string) {
	s.t.Helper()
	s.Await(app+" to serve again", func() bool { return s.Score().Apps[app].Serving > 0 })
}

func TestARestartedAgentWorksOutWhatItMissed(t *testing.T) {
	s := begin(t)
	s.lone("db", 2*time.Second)
	s.Settle()
	agent := s.Agent(s.doomed)
	s.outageUnderWay()

	agent.Kill()
	s.awaitRecovery("db")
	s.Sleep(3 * time.Second) // which is no part of the outage
	agent.Restart()

	s.expectLoss("db")
	if gaps := s.doomed.AwaitClosedTermination().Status.Gaps; len(gaps) != 1 {
		t.Errorf("it has the gaps %v", gaps)
	}
}

// expectLoss is expectAgreement for a story in which a pod may go unseen, so that its fate is not known to the second.
func (s *story) expectLoss(app string) {
	s.t.Helper()
	told := s.doomed.AwaitClosedTermination()
	if wrong := s.Score().Apps[app].Disagreement(lab.LossOf(app, s.Terminations()), s.Score().Tolerance()); wrong != "" {
		s.t.Errorf("%s: %s\n%+v", app, wrong, told.Status)
	}
	if count := len(s.Terminations()); count != 1 {
		s.t.Errorf("one drain has %d Terminations", count)
	}
}

func TestTheNextLeaderClosesTheAccountOfANodeThatIsGone(t *testing.T) {
	s := begin(t)
	s.lone("db", 2*time.Second)
	s.Settle()
	first := s.Controller()
	s.Agent(s.doomed)
	s.outageUnderWay()

	s.doomed.AwaitEmpty()
	first.Kill()
	s.doomed.Delete()
	s.awaitRecovery("db")
	s.Sleep(2 * time.Second)
	first.Restart()

	s.expectLoss("db")
}

func TestAnAccountFollowsItsDrainToTheAgentAndBack(t *testing.T) {
	s := begin(t)
	s.lone("db", 15*time.Second)
	s.held("zk")
	s.Settle()
	controller, agent := s.Controller(), s.Agent(s.doomed)
	s.outageUnderWay()
	writtenBy := func(role string) {
		s.doomed.AwaitTermination("to be written by the "+role, func(t v1alpha1.Termination) bool { return strings.HasPrefix(t.Status.Drainer, role) })
	}

	controller.Signal(syscall.SIGSTOP)
	writtenBy("agent")
	controller.Kill()
	controller = controller.Restart()
	writtenBy("controller")
	s.Must(s.Client.PolicyV1().RESTClient().Delete().Namespace(s.Namespace).Resource("poddisruptionbudgets").Do(s.Context()).Error())

	s.expectLoss("db")
	s.expectLoss("zk")
	all := s.Terminations()[0].Status.Harm.OutageSeconds
	if counted := controller.Metric("lastcall_outage_seconds_total") + agent.Metric("lastcall_outage_seconds_total"); counted > all {
		t.Errorf("%.1f s of outage are counted, of %.1f s", counted, all)
	}
}

func TestAWriteWhoseAnswerIsLostCountsOnce(t *testing.T) {
	s := begin(t)
	s.Pod(lab.App{Name: "training", On: lab.On(s.doomed), Stop: lab.Never, Grace: 2 * time.Second})
	s.Settle()
	agent := s.Agent(s.doomed)
	s.API.Inject(lab.Fault{Match: updates, Drop: true, Applied: true, Times: 1, When: func(c lab.Call) bool {
		return strings.Contains(string(c.Body), `"podsKilled":1`)
	}})

	s.doomed.Machine.Preempt(ample)

	s.Await("the kill to be counted", func() bool { return agent.Metric("lastcall_pods_killed_total") > 0 })
	s.expectAgreement()
	if count := agent.Metric("lastcall_pods_killed_total"); count != 1 {
		t.Errorf("%v kills are counted", count)
	}
}

// With a wrong clock only the agent knows the deadline, so the controller has left the drain to it.
func TestTheControllerAdoptsTheAccountOfAnAgentThatDiedWithItsMachine(t *testing.T) {
	t.Parallel()
	cloud := aws.New()
	cloud.SkewClock(-3 * time.Minute)
	s := stage(t, lab.New(t, cloud))
	s.held("db")
	s.Settle()
	s.Controller()
	s.Agent(s.doomed)
	s.doomed.Machine.Preempt(2 * time.Minute)
	s.doomed.AwaitTermination("to list the pod", func(t v1alpha1.Termination) bool { return len(t.Status.Pods) == 1 })

	s.doomed.PowerOff()
	s.doomed.Delete()
	s.Must(s.Client.CoreV1().Pods(s.Namespace).Delete(s.Context(), "db-0", *metav1.NewDeleteOptions(0)))

	s.expectAgreement("db")
}
