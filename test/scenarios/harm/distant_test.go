package harm_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastcall/lastcall/test/cloud/aws"
	"github.com/lastcall/lastcall/test/lab"
)

// In these stories the deadline is weeks away.

func TestAPodWithNowhereToGoStaysAndItsDrainIsReportedAsBlocked(t *testing.T) {
	t.Parallel()
	for name, deploy := range map[string]func(*story){
		"Deployment/web":  func(s *story) { s.Deployment(lab.App{Name: "web", On: lab.On(s.doomed)}) },
		"StatefulSet/web": func(s *story) { s.StatefulSet(lab.App{Name: "web", On: lab.On(s.doomed)}) },
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t)
			limit(s.spare, 0)
			deploy(s)
			s.Settle()
			s.Queue(soonBlocked)

			s.retire(s.doomed)
			s.awaitEvent("Blocked", name, "room")
			s.expectNothingRemoved()

			limit(s.spare, 1)
			s.doomed.AwaitEmpty()
			s.Await("web to serve again", func() bool { return s.Score().Apps["web"].Serving == 1 })
		})
	}
}

func TestOnlyThePodsThatFitAreEvicted(t *testing.T) {
	s := begin(t)
	limit(s.spare, 2)
	s.StatefulSet(lab.App{Name: "db", On: lab.On(s.doomed, s.doomed, s.doomed, s.spare)})
	s.Settle()
	s.retire(s.doomed)

	s.Agent(s.doomed, soonBlocked)

	s.Await("one pod to move", func() bool { return len(s.spare.Pods()) == 2 })
	s.awaitEvent("Blocked", "StatefulSet/db")
	s.Sleep(3 * time.Second)
	if removed := s.Score().Pods.Removed(); len(removed) != 1 {
		t.Errorf("there was room for one pod, and these were evicted:\n%v", removed)
	}
}

func TestADrainDoesNotWaitForTheSuccessorOfAWorkloadThatIsScaledDown(t *testing.T) {
	s := begin(t)
	s.StatefulSet(lab.App{Name: "cache", On: lab.On(s.doomed), Stop: 3 * time.Second})
	s.StatefulSet(lab.App{Name: "db", On: lab.On(s.doomed, s.doomed)})
	s.Settle()
	s.Queue()
	s.retire(s.doomed)
	s.awaitRemoval("cache", s.doomed)

	_, err := s.Client.AppsV1().StatefulSets(s.Namespace).Patch(s.Context(), "cache", types.MergePatchType, []byte(`{"spec":{"replicas":0}}`), metav1.PatchOptions{})
	s.Must(err)

	s.doomed.AwaitEmpty()
}

func TestAFleetThatRetiresTogetherIsNeverAllCordoned(t *testing.T) {
	s := withoutNodes(t, aws.New())
	fleet := s.Pool("fleet", 6)
	for i, n := range fleet {
		s.Deployment(lab.App{Name: fmt.Sprint("web-", i), On: lab.On(n)})
	}
	s.Settle()
	s.Queue(soonBlocked)

	s.retire(fleet...)
	s.Await("five nodes to be empty", func() bool { return count(fleet, emptied) >= 5 })
	s.awaitEvent("Blocked", "the last that", "Deployment/web-")

	if cordoned := count(fleet, (*lab.Node).Cordoned); cordoned != 5 {
		t.Errorf("%d of 6 nodes are cordoned", cordoned)
	}
	s.expectNoOutage()
}

func TestNoFurtherNodeIsCordonedWhileADrainLacksRoom(t *testing.T) {
	s := withoutNodes(t, aws.New())
	fleet := s.Pool("fleet", 6)
	for i, n := range fleet {
		limit(n, 1)
		s.StatefulSet(lab.App{Name: fmt.Sprint("db-", i), On: lab.On(n)})
	}
	s.Settle()
	queue := s.Queue(soonBlocked)

	s.retire(fleet[0])
	s.awaitEvent("Blocked", "StatefulSet/db-0", "room")
	queue.Restart().AwaitReady()
	s.retire(fleet[1:]...)
	s.Await("the other notices", func() bool { return len(s.Events("Noticed")) >= len(fleet)-1 })
	s.Sleep(3 * time.Second)

	if cordoned := count(fleet, (*lab.Node).Cordoned); cordoned != 1 {
		t.Errorf("%d nodes are cordoned, though the first has found no room", cordoned)
	}
	s.expectNothingRemoved()
}

// With no placeholder to ask for a machine, a pod that has siblings does not wait for room in the last hour, and
// it is the scheduler that finds none.
func TestASlotIsKeptUntilEachSuccessorIsPlacedEvenAcrossARestart(t *testing.T) {
	s := begin(t)
	second := s.Node("second")
	for _, n := range s.Nodes() {
		limit(n, 1)
	}
	s.StatefulSet(lab.App{Name: "db", On: lab.On(s.doomed, second, s.spare)})
	s.Settle()
	queue := s.Queue("--slots=1", "--placeholder-class=")

	s.doomed.Machine.Maintain(time.Now().Add(14 * time.Minute))
	s.awaitEvent("Drained")
	queue.Kill()
	s.expireSlots()
	queue.Restart().AwaitReady()
	s.Await("the new process to take the slot again", s.slotIsHeld)
	second.Machine.Maintain(time.Now().Add(14 * time.Minute))
	s.Await("the second notice", func() bool { return second.Events("Noticed")+second.Events("Draining") > 0 })
	s.Sleep(6 * time.Second)
	if second.Cordoned() {
		t.Fatal("the second node was cordoned while the first one's pod had no place")
	}

	limit(s.spare, 3)
	second.AwaitEmpty()
}

// expireSlots does what a minute with no renewal would.
func (s *story) expireSlots() {
	s.Must(s.Client.CoordinationV1().Leases(s.System).DeleteCollection(s.Context(), metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "lastcall.io/slot"}))
}

func (s *story) slotIsHeld() bool {
	lease, err := s.Client.CoordinationV1().Leases(s.System).Get(s.Context(), "lastcall-slot-0", metav1.GetOptions{})
	return err == nil && *lease.Spec.HolderIdentity != ""
}

func TestADoNotDisruptPodStaysUntilItsEventNears(t *testing.T) {
	s := begin(t)
	s.Deployment(lab.App{Name: "training", On: lab.On(s.doomed), Edit: func(pod *corev1.PodTemplateSpec) {
		pod.Annotations["karpenter.sh/do-not-disrupt"] = "true"
	}})
	s.Settle()
	s.Queue(soonBlocked)

	s.retire(s.doomed)
	s.awaitEvent("Blocked", "Deployment/training", "asks not to be disrupted")
	s.expectNothingRemoved()

	s.doomed.Preempt(ample)
	s.doomed.AwaitEmpty()
	s.expectNoOutage()
}

// Load balancers see every node of the lab, so no other story runs beside this one.
func TestTheLastEligibleNodeStaysInTheLoadBalancers(t *testing.T) {
	s := &story{World: lab.New(t, aws.New()), t: t}
	fleet := s.Pool("fleet", 3)
	s.Deployment(lab.App{Name: "web", On: fleet})
	s.Budget("web", lab.MaxUnavailable("0"))
	s.Service("web", func(service *corev1.Service) { service.Spec.Type = corev1.ServiceTypeLoadBalancer })
	s.Settle()
	s.Queue()

	fleet[0].Preempt(ample)
	s.Await("the first node to be taken out", func() bool { return excluded(fleet[0]) })
	fleet[1].Preempt(ample)
	fleet[2].Preempt(ample)
	s.Await("all to be cordoned", func() bool { return count(fleet, (*lab.Node).Cordoned) == 3 })
	s.Sleep(3 * time.Second)

	if count(fleet, excluded) == 3 {
		t.Error("load balancers have no node left, though web still serves")
	}
}

func excluded(n *lab.Node) bool {
	return n.Object().Labels[corev1.LabelNodeExcludeBalancers] != ""
}

func emptied(n *lab.Node) bool { return n.Cordoned() && n.Empty() }

func count(nodes []*lab.Node, is func(*lab.Node) bool) int {
	return len(slices.DeleteFunc(slices.Clone(nodes), func(n *lab.Node) bool { return !is(n) }))
}
