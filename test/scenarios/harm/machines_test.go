package harm_test

import (
	"bytes"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastcall/lastcall/test/cloud"
	"github.com/lastcall/lastcall/test/cloud/aws"
	"github.com/lastcall/lastcall/test/lab"
)

// These stories are about dead machines and wrong clocks.

func TestADeadMachinesHookIsCompletedOnceItsPodsGraceHasPassed(t *testing.T) {
	s := begin(t)
	s.StatefulSet(lab.App{Name: "db", On: lab.On(s.doomed), Grace: 3 * time.Second})
	s.StatefulSet(lab.App{Name: "quorum", On: lab.On(s.doomed, s.spare), Grace: 3 * time.Second})
	s.Budget("quorum", lab.MaxUnavailable("0"))
	s.Settle()
	s.Queue()
	s.doomed.PowerOff()
	s.doomed.MarkUnreachable()
	setNodeReadySince(s.doomed, corev1.ConditionUnknown, time.Now().Add(-5*time.Minute))

	noticed := time.Now()
	s.doomed.Machine.ScaleIn(ample)
	s.Await("the hook to end", func() bool { return s.doomed.Machine.Hold().Result != "" })

	// A deletion's time is a whole second.
	if hold := s.doomed.Machine.Hold(); hold.Result != cloud.Continued || hold.Ended.Sub(noticed) < 2*time.Second {
		t.Errorf("the hook was %s after %s", hold.Result, hold.Ended.Sub(noticed))
	}
	s.expectNoDeletion()
}

func TestANodeWhoseClockIsAheadCutsNoGraceAndBypassesNoBudget(t *testing.T) {
	account := aws.New()
	account.SkewClock(-3 * time.Minute)
	s := beginOn(t, account)
	s.guard(30 * time.Second)
	s.Deployment(lab.App{Name: "web", On: lab.On(s.doomed, s.spare)})
	s.Settle()
	s.Agent(s.doomed)

	s.doomed.Preempt(2 * time.Minute)
	s.awaitRemoval("web", s.doomed)
	s.Sleep(2 * time.Second)

	if web := s.first("web", s.doomed); web.Grace != 30*time.Second {
		t.Errorf("want all its grace: %v", web)
	}
	s.expectNoDeletion()
}

func TestARestartedAgentKeepsToTheCloudsClockWhileTheCloudIsSilent(t *testing.T) {
	account := aws.New()
	account.SkewClock(-3 * time.Minute)
	s := beginOn(t, account)
	s.guard(30 * time.Second)
	s.Settle()
	agent := s.Agent(s.doomed)
	s.doomed.Preempt(2 * time.Minute)
	s.Await("the budget to refuse", func() bool { return len(s.API.Calls(lab.Evictions)) > 0 })

	agent.Kill()
	s.doomed.Machine.SetFault(cloud.Down)
	restarted := agent.Restart()
	s.Await("the budget to refuse again", func() bool {
		return len(s.API.Calls(lab.Match{By: restarted.Name, Resource: lab.Evictions.Resource})) > 1
	})

	s.expectNoDeletion()
}

func TestANewLeaderKeepsToTheCloudsClockWhileTheQueueIsSilent(t *testing.T) {
	account := aws.New()
	account.SkewClock(-3 * time.Minute)
	s := beginOn(t, account)
	s.guard(30 * time.Second)
	s.Settle()
	leader := s.Queue()
	s.doomed.Preempt(2 * time.Minute)
	s.Await("the budget to refuse", func() bool { return len(s.API.Calls(lab.Evictions)) > 0 })
	s.Await("the Lease to have the skew", func() bool {
		renewals := s.API.Calls(lab.Match{Verb: "update", Resource: "leases"}).Succeeded()
		return len(renewals.Where(func(c lab.Call) bool { return bytes.Contains(c.Body, []byte("clock-skew")) })) > 0
	})

	leader.Kill()
	account.SetFault(cloud.Down)
	restarted := leader.Restart()
	s.Await("the budget to refuse again", func() bool {
		return len(s.API.Calls(lab.Match{By: restarted.Name, Resource: lab.Evictions.Resource})) > 1
	})

	s.expectNoDeletion()
}

func TestANodeWhoseClockIsBehindStillStopsAHeldPodInTime(t *testing.T) {
	account := aws.New()
	account.SkewClock(3 * time.Minute)
	s := beginOn(t, account)
	s.guard(6 * time.Second)
	s.Settle()
	s.Agent(s.doomed)

	s.doomed.Preempt(18 * time.Second)
	s.doomed.AwaitEmpty()

	if db := s.first("db", s.doomed); db.Fate != lab.StoppedCleanly {
		t.Errorf("want a clean stop: %v", db)
	}
}

func TestANodesBlipCompletesNoHook(t *testing.T) {
	s := begin(t)
	s.StatefulSet(lab.App{Name: "db", On: lab.On(s.doomed, s.spare), Grace: 5 * time.Second})
	s.Budget("db", lab.MaxUnavailable("0"))
	s.Settle()
	s.Queue()
	s.doomed.Machine.ScaleIn(ample)
	s.Await("the cordon", s.doomed.Cordoned)
	s.Sleep(7 * time.Second)
	if s.doomed.Machine.Hold().Result != "" {
		t.Fatal("ended before the blip")
	}

	setNodeReady(s.doomed, corev1.ConditionUnknown)
	s.Sleep(time.Second)
	setNodeReady(s.doomed, corev1.ConditionTrue)
	s.Sleep(2 * time.Second)

	if result := s.doomed.Machine.Hold().Result; result != "" {
		t.Errorf("the hook was %s:\n%v", result, s.Score().Pods)
	}
}

func setNodeReady(n *lab.Node, status corev1.ConditionStatus) {
	setNodeReadySince(n, status, time.Now())
}

func setNodeReadySince(n *lab.Node, status corev1.ConditionStatus, since time.Time) {
	n.UpdateStatus(func(o *corev1.Node) {
		for i, c := range o.Status.Conditions {
			if c.Type == corev1.NodeReady {
				o.Status.Conditions[i].Status, o.Status.Conditions[i].LastTransitionTime = status, metav1.NewTime(since)
			}
		}
	})
}
