package account

import (
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastcall/lastcall/api/v1alpha1"
	"github.com/lastcall/lastcall/test/lab"
)

// dropWatches leaves the programs only their writes, until lift is called.
func (s *story) dropWatches() (lift func()) {
	defer s.API.Cut(lab.Match{Verb: "watch"})
	return s.API.Inject(lab.Fault{Status: http.StatusGone, When: func(c lab.Call) bool { return c.Verb == "watch" || c.Verb == "list" }})
}

func (s *story) awaitWaiting() {
	s.t.Helper()
	s.doomed.AwaitTermination("to say what it waits for", func(t v1alpha1.Termination) bool { return t.Status.WaitingFor != "" })
}

// killAgentInAHeldDrain leaves an open Termination, of maintenance that a budget holds up.
func (s *story) killAgentInAHeldDrain() (agent *lab.Process) {
	s.t.Helper()
	s.held("zk")
	s.Settle()
	agent = s.Agent(s.doomed)
	s.doomed.Machine.Maintain(time.Now().Add(ample))
	s.awaitWaiting()
	agent.Kill()
	return agent
}

func (s *story) deletePod(name string) {
	s.t.Helper()
	s.Must(s.Client.CoreV1().Pods(s.Namespace).Delete(s.Context(), name, metav1.DeleteOptions{}))
}

func TestAPodThatDiesInARebootUnseenHasDiedThoughItStopsLater(t *testing.T) {
	s := begin(t)
	s.held("zk")
	s.Settle()
	s.Controller()
	s.Agent(s.doomed)
	s.doomed.Machine.Preempt(ample)
	s.awaitWaiting()

	// A budget does not hold a pod that has just become unready, so an eviction could get through during the reboot.
	s.API.Inject(lab.Fault{Match: lab.Evictions, Status: http.StatusTooManyRequests})
	lift := s.dropWatches()
	s.doomed.Reboot()
	back := time.Now()
	s.Await("the pod to serve again", func() bool { return s.Score().Apps["zk"].Serving == 2 })
	s.Sleep(3 * time.Second)
	deleted := time.Now()
	// The node may be back in service by now, and then it can get the pod's successor.
	old := s.doomed.Pods()[0].UID
	s.deletePod("zk-0")
	s.Await("the pod to be gone", func() bool {
		return !slices.ContainsFunc(s.doomed.Pods(), func(p *corev1.Pod) bool { return p.UID == old })
	})
	lift()

	told := s.doomed.AwaitClosedTermination()
	s.expectSummary(told, "1 pod died")
	if gone := told.Status.Pods[0].Gone; gone.After(back.Add(time.Second)) {
		t.Errorf("it is said to have died at %s, and its machine was back at %s", gone, back)
	}
	// It is missing again after its deletion. No period may reach across the time in which it served between the two.
	served := deleted.Add(-1500 * time.Millisecond)
	if missing := told.Status.Pods[0].Missing; missing.Start.Before(served) && missing.End.After(deleted) {
		t.Errorf("it is said to be missing for %v, but it served again before %s", missing, deleted)
	}
}

func TestTheNextDrainerRecallsAPodThatWasKilledAndDeletedUnseen(t *testing.T) {
	s := begin(t)
	s.StatefulSet(lab.App{Name: "db", On: lab.On(s.doomed), Stop: lab.Never, Grace: 3 * time.Second})
	s.Settle()
	agent := s.Agent(s.doomed)
	lift := s.API.Inject(lab.Fault{Match: terminations, Drop: true})

	s.doomed.Machine.Preempt(ample)
	s.Await("the eviction", func() bool { return len(s.Score().Pods.Removed()) > 0 })
	agent.Kill()
	s.doomed.AwaitEmpty()
	lift()
	agent.Restart()

	told := s.doomed.AwaitClosedTermination()
	s.expectSummary(told, "1 pod killed")
	s.expectSummary(told, "db down")
}

func TestADrainerAsksAgainWhenItsRecallIsCutOff(t *testing.T) {
	s := begin(t)
	s.StatefulSet(lab.App{Name: "db", On: lab.On(s.doomed), Stop: lab.Never, Grace: 3 * time.Second})
	s.Settle()
	var recalls atomic.Int32
	s.API.Between = func(call lab.Call, server http.Handler) http.Handler {
		// Only a recall asks for the oldest version of all. The agent makes one as it starts, and one on finding the pod gone.
		if call.Verb != "watch" || call.Query.Get("resourceVersion") != "1" || recalls.Add(1) > 2 {
			return server
		}
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			time.Sleep(3 * time.Second) // as long as a whole one
		})
	}
	agent := s.Agent(s.doomed)
	s.doomed.Machine.Preempt(ample)
	s.Await("the Termination", func() bool { return len(s.Terminations()) > 0 })
	agent.Kill()
	s.doomed.AwaitEmpty()

	agent.Restart()

	s.expectSummary(s.doomed.AwaitClosedTermination(), "1 pod killed")
	if recalls.Load() <= 2 {
		t.Errorf("the agent recalled %d times, and two were to be cut off", recalls.Load())
	}
}

func TestARestartedAgentClosesTheAccountOfADrainThatWasCalledOffMeanwhile(t *testing.T) {
	s := begin(t)
	agent := s.killAgentInAHeldDrain()

	s.doomed.Machine.Cancel()
	agent.Restart()

	if told := s.doomed.AwaitClosedTermination(); told.Status.Phase != "restored" {
		t.Errorf("it ends like this: %+v", told.Status)
	}
}

func TestARestartedAgentClosesAnAccountThatItFindsOnlyAfterTheDrain(t *testing.T) {
	s := begin(t)
	agent := s.killAgentInAHeldDrain()

	// Once its sweep has listed the Termination, only a conflict tells the agent that there is one.
	creates := lab.Match{Verb: "create", Resource: "terminations"}
	lift := s.API.Inject(lab.Fault{Match: creates, Status: http.StatusServiceUnavailable})
	restarted := agent.Restart()
	creates.By = restarted.Name
	s.Await("the new agent to try a write", func() bool { return len(s.API.Calls(creates)) > 0 })
	s.doomed.Machine.Cancel()
	s.Await("the node to be restored", func() bool { return s.doomed.Events("Restored") > 0 })
	lift()

	if told := s.doomed.AwaitClosedTermination(); told.Status.Phase != "restored" {
		t.Errorf("it ends like this: %+v", told.Status)
	}
}

func TestARestartedAgentCountsTheSiblingsThatServedAndWereDeletedUnseen(t *testing.T) {
	s := begin(t)
	s.Deployment(lab.App{Name: "web", On: lab.On(s.doomed, s.spare), Start: 2 * time.Second})
	s.Settle()
	lift := s.API.Inject(lab.Fault{Match: terminations, Drop: true})
	agent := s.Agent(s.doomed)
	s.doomed.Machine.Preempt(ample)
	s.doomed.AwaitEmpty()
	agent.Kill()
	lift()

	// Both pods that served meanwhile make way for others, one at a time.
	s.awaitServing("web", 2)
	for _, pod := range s.Pods("web") {
		s.Must(s.Client.CoreV1().Pods(s.Namespace).Delete(s.Context(), pod.Name, metav1.DeleteOptions{}))
		s.Await(pod.Name+" to go", func() bool { return s.Score().Apps["web"].Serving == 1 })
		s.awaitServing("web", 2)
	}
	agent.Restart()

	told := s.doomed.AwaitClosedTermination().Status.Harm
	if slack := s.Score().Tolerance().Seconds(); told.OutageSeconds > 0 || told.LostReplicaSeconds < 2-slack || told.LostReplicaSeconds > 2.5+slack {
		t.Errorf("one replica was missing for its start of 2 s, and the harm is given as %+v", told)
	}
}

func (s *story) awaitServing(app string, replicas int) {
	s.t.Helper()
	s.Await("the replicas of "+app, func() bool { return s.Score().Apps[app].Serving == replicas })
}
