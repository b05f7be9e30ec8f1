package room_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/lastcall/lastcall/drainer/cluster"
	"github.com/lastcall/lastcall/test/cloud/aws"
	"github.com/lastcall/lastcall/test/lab"
)

func TestEveryPodOfAFullNodeServesUntilOneMachineComes(t *testing.T) {
	s := begin(t)
	s.Deployment(lab.App{Name: "web", Replicas: 3, On: lab.On(s.doomed), Requests: "cpu=500m"})
	s.Deployment(lab.App{Name: "worker", On: lab.On(s.doomed), Requests: "cpu=500m"}, func(d *appsv1.Deployment) {
		d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	})
	s.StatefulSet(lab.App{Name: "db", On: lab.On(s.doomed), Requests: "cpu=2"})
	s.Settle()
	s.Controller()
	s.Agent(s.doomed)

	s.doomed.Preempt(ample)
	s.awaitPending(2)
	s.Await("web's replacements", func() bool { return len(s.Pods("web")) == 6 })
	a := s.Autoscaler(scan, general)
	s.awaitMoved(s.doomed)

	s.expectFewest("web", 3)
	s.expectMovedOnlyOnceRoomCame("worker", a.AwaitJoined(1))
	s.expectMovedOnlyOnceRoomCame("db", a.AwaitJoined(1))
	s.expectBought(a, 1)
}

func TestAQuorumAsksForAllOfItsRoomAtOnce(t *testing.T) {
	s := begin(t)
	s.StatefulSet(lab.App{Name: "db", Replicas: 3, On: lab.On(s.doomed), Requests: "cpu=1", Start: time.Second})
	s.Budget("db", lab.MaxUnavailable("1"))

	s.reclaim(ample)
	s.awaitPending(3)
	a := s.Autoscaler(scan, general)
	s.awaitMoved(s.doomed)

	s.expectFewest("db", 2)
	s.expectMovedOnlyOnceRoomCame("db", a.AwaitJoined(1))
	s.expectBought(a, 1)
}

func TestAPodThatFitsCostsNoCallButItsEviction(t *testing.T) {
	s := begin(t)
	s.Node("spare", general.Member)
	s.db()
	s.Settle()
	controller := s.Controller()
	s.Agent(s.doomed)

	before := time.Now()
	s.doomed.Preempt(ample)
	s.awaitMoved(s.doomed)

	aboutRoom := controller.Calls().Since(before).Where(func(c lab.Call) bool {
		// The API server may end a watch at any time, which is then resumed.
		resumes := c.Verb == "watch" && c.Query.Get("resourceVersion") != "" && c.Query.Get("sendInitialEvents") != "true"
		// The deletion of any Node, even another test's, has the controller look for open Terminations.
		return !resumes && c.Resource != "terminations" && (c.Resource == "pods" || c.Resource == "priorityclasses" || c.Verb == "list")
	})
	if len(aboutRoom) > 0 {
		t.Errorf("the controller's watches should have been enough:\n%v", aboutRoom)
	}
}

func TestIfNoMachineComesEachPodStillGetsItsWholeGrace(t *testing.T) {
	s := begin(t)
	const grace = 3 * time.Second
	s.StatefulSet(lab.App{Name: "db", Replicas: 2, On: lab.On(s.doomed), Requests: "cpu=1", Grace: grace, Stop: time.Second})
	s.Deployment(lab.App{Name: "web", Replicas: 2, On: lab.On(s.doomed), Requests: "cpu=1", Grace: grace, Stop: time.Second})

	s.reclaim(20 * time.Second)
	s.awaitPending(2)
	s.expectNothingRemoved()
	s.doomed.AwaitEmpty()

	for _, pod := range s.Score().Pods.On(s.doomed) {
		// A busy machine can make a request late enough to cost a second.
		if !pod.Evicted || pod.Fate != lab.StoppedCleanly || pod.Grace < grace-time.Second {
			t.Errorf("want an eviction with its own grace: %s", pod)
		}
	}
	// The successors ask for the machine now.
	s.awaitNoPlaceholder()
}

func TestAPodDoesNotWaitForRoomAtTheCostOfItsGrace(t *testing.T) {
	s := begin(t)
	other := s.Node("other", general.Member)
	s.StatefulSet(lab.App{Name: "db", On: lab.On(s.doomed, other), Requests: "cpu=3", Grace: time.Hour, Stop: lab.Never})

	s.reclaim(ample)

	s.Await("the eviction", func() bool { return len(s.Score().Pods.Removed()) == 1 })
	// Its machine can boot while it stops.
	s.awaitPending(1)
}

func TestADrainThatCanWaitIsBlockedInTheSchedulersWordsUntilAMachineComes(t *testing.T) {
	s := begin(t)
	s.Node("small", lab.Size("cpu=1"))
	s.db()
	s.Settle()
	s.Queue("--max-wait=3s")

	s.retire()
	s.awaitEvent("Blocked", "StatefulSet/db", "placeholder-db-0", "Insufficient cpu")
	s.expectNothingRemoved()

	s.Autoscaler(scan, general)
	s.awaitMoved(s.doomed)
}

func TestManyNodesAtOnceDoNotCountTheSameRoom(t *testing.T) {
	t.Parallel()
	const nodes, spare = 12, 3
	s := &story{World: lab.New(t, aws.New()), t: t}
	var fleet []*lab.Node
	for i := range nodes {
		fleet = append(fleet, s.Node(fmt.Sprint("doomed-", i), lab.Size("cpu=1")))
		s.StatefulSet(lab.App{Name: fmt.Sprint("db-", i), On: lab.On(fleet[i]), Requests: "cpu=1", Stop: time.Second})
	}
	staying := s.Node("spare", lab.Size("cpu=3"))
	onSpare := func(pod *corev1.Pod) bool { return pod.Spec.NodeName == staying.Name }
	s.Settle()
	s.Queue()

	for _, n := range fleet {
		n.Preempt(ample)
	}
	s.Await("the pods that fit to move", func() bool { return count(s.Pods(""), onSpare) == spare })
	s.awaitPending(nodes - spare)
	if removed := s.Score().Pods.Where(func(p lab.PodScore) bool { return p.Namespace == s.Namespace }).Removed(); len(removed) != spare {
		t.Errorf("there was room for %d, and these were evicted:\n%v", spare, removed)
	}

	s.Node("fresh", lab.Size("cpu=9"))
	s.awaitMoved(fleet...)
}

// The scheduler spreads web's pods, so each node loses the gap that db needs, though both would fit on the larger one.
func TestAPodThatOthersCouldCrowdOutHasItsRoomHeld(t *testing.T) {
	s := begin(t)
	s.Node("small", lab.Size("cpu=1200m,memory=4Gi"))
	s.Node("large", lab.Size("cpu=1400m,memory=64Gi"))
	s.Deployment(lab.App{Name: "web", Replicas: 2, On: lab.On(s.doomed), Requests: "cpu=500m"})
	s.StatefulSet(lab.App{Name: "db", On: lab.On(s.doomed), Requests: "cpu=1", Stop: 2 * time.Second})

	s.reclaim(ample)
	s.Await("a placeholder to be made", func() bool { return len(s.API.Calls(lab.Match{Verb: "create", Resource: "pods"})) > 0 })
	s.Autoscaler(scan, general)
	s.awaitMoved(s.doomed)

	if made, evicted := s.API.Calls(lab.Match{Verb: "create", Resource: "pods"})[0], s.Score().Pods.Of("db")[0].Removed; evicted.Before(made.At) {
		t.Errorf("db was evicted at %s, before its room was held by %s", evicted, made)
	}
}

func TestRoomIsAskedForAgainIfItIsLost(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*story, *lab.Node){
		"the new machine gets a notice": func(_ *story, fresh *lab.Node) { fresh.Preempt(ample) },
		"another pod takes it":          func(s *story, _ *lab.Node) { s.Deployment(lab.App{Name: "stranger", Requests: "cpu=3"}) },
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t)
			s.db()
			release := s.holdDB()
			s.reclaim(ample)
			s.awaitPending(1)
			fresh := s.Node("fresh", general.Member)
			s.awaitPlaced(fresh)

			lose(s, fresh)
			s.awaitPending(1)
			release()
			s.Sleep(2 * time.Second)
			s.expectNothingRemoved()

			s.Node("second", general.Member)
			s.awaitMoved(s.doomed)
		})
	}
}

func TestAPodThatWouldPreemptOthersDoesNotWait(t *testing.T) {
	s := begin(t)
	other := s.Node("other", general.Member)
	s.Pod(lab.App{Name: "batch", On: lab.On(other), Requests: "cpu=4"})
	s.db(func(pod *corev1.PodTemplateSpec) { pod.Spec.PriorityClassName = "system-cluster-critical" })

	s.reclaim(ample)

	s.awaitMoved(s.doomed)
	s.expectNoPlaceholderMade()
}

func TestNoPlaceholderIsMadeForANodeThatKarpenterIsDeleting(t *testing.T) {
	s := begin(t)
	s.db()
	s.doomed.Update(func(n *corev1.Node) {
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: "karpenter.sh/disrupted", Effect: corev1.TaintEffectNoSchedule})
	})

	controller := s.reclaim(ample)
	controller.AwaitLog("waits for a machine")
	s.expectNothingRemoved()

	s.Node("fresh", general.Member)
	s.awaitMoved(s.doomed)
	s.expectNoPlaceholderMade()
}

func TestAnAgentAloneReplacesFirstOnceItSeesThatThereIsNoRoom(t *testing.T) {
	s := begin(t)
	other := s.Node("other", general.Member)
	s.Deployment(lab.App{Name: "web", On: lab.On(s.doomed, other), Requests: "cpu=3"})
	s.Settle()
	s.scale("web", 3)
	s.Await("a pod that cannot be placed", func() bool {
		return count(s.Pods("web"), cluster.IsUnschedulable) == 1
	})
	s.Agent(s.doomed)

	s.doomed.Preempt(ample)
	s.Await("the replacement", func() bool { return len(s.Pods("web")) == 4 })
	s.Autoscaler(scan, general)
	s.awaitMoved(s.doomed)

	s.expectFewest("web", 2)
}

func TestADeploymentBehindAServiceKeepsWhatItsRolloutWould(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*story){
		"controller": func(s *story) { s.Queue() },
		"agent":      func(s *story) { s.Agent(s.doomed) },
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t)
			spare := s.Node("spare")
			s.Deployment(lab.App{Name: "web", On: lab.On(s.doomed, s.doomed, s.doomed, spare), Start: time.Second})
			s.Service("web")
			s.Settle()
			start(s)

			s.doomed.Preempt(ample)
			s.awaitMoved(s.doomed)

			s.expectFewest("web", 3)
			detaching := s.API.Calls(lab.Match{Verb: "patch", Resource: "pods"}).Succeeded().Where(func(c lab.Call) bool {
				return strings.Contains(string(c.Body), "replicaSet")
			})
			if len(detaching) != 2 {
				t.Errorf("one pod may go at once, so two should be replaced first:\n%v", detaching)
			}
		})
	}
}
