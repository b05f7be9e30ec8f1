package room_test

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastcall/lastcall/test/lab"
)

// In these stories, what is right for one replica depends on the others.

var zoneB = lab.Group{Name: "zone-b", Size: "cpu=4", Zone: "b"}

func (s *story) expectNoBypass() {
	s.t.Helper()
	for _, pod := range s.Score().Pods.Of("db").Removed() {
		if !pod.Evicted {
			s.t.Errorf("deleted past its budget: %v", pod)
		}
	}
}

func TestTheReplicaThatHasRoomMovesWhileTheOtherServes(t *testing.T) {
	t.Parallel()
	for name, deploy := range map[string]func(*story, lab.App){
		"Deployment":  func(s *story, app lab.App) { s.Deployment(app) },
		"StatefulSet": func(s *story, app lab.App) { s.StatefulSet(app) },
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t)
			other := s.Node("other", zoneB.Member)
			spare := s.Node("spare", zoneB.Member)
			deploy(s, lab.App{Name: "db", On: lab.On(s.doomed, other), Requests: "cpu=1", Start: time.Second, Edit: onePerZone})
			s.reclaim(ample)
			s.Await("the cordon", s.doomed.Cordoned)

			other.Preempt(ample + 2*time.Second)

			s.Await("db to serve from the spare node", func() bool { return count(spare.Pods(), lab.Ready) == 1 })
			s.expectFewest("db", 1)
		})
	}
}

func TestADrainWithMoreTimeLeavesTheBudgetToAPodThatWaitsForRoom(t *testing.T) {
	s := begin(t)
	other := s.Node("other", zoneB.Member)
	s.Node("spare", zoneB.Member)
	third := s.Node("third", lab.Group{Name: "zone-c", Size: "cpu=4", Zone: "c"}.Member)
	s.StatefulSet(lab.App{Name: "db", On: lab.On(s.doomed, other, third), Requests: "cpu=1", Start: 3 * time.Second, Grace: time.Minute, Edit: onePerZone})
	s.Budget("db", lab.MaxUnavailable("1"))
	s.reclaim(2 * time.Minute)
	s.awaitPending(1)

	other.Preempt(ample)
	s.Await("the cordon", other.Cordoned)
	s.Sleep(3 * time.Second)
	s.expectNothingRemoved()

	s.Node("fresh", general.Member)
	s.awaitMoved(s.doomed, other)
	s.expectNoBypass()
	s.expectFewest("db", 2)
}

// OpenKruise's Advanced StatefulSet has the kind StatefulSet, in another API group.
func TestAnOperatorsStatefulSetMovesOneAtATime(t *testing.T) {
	s := begin(t)
	spare := s.Node("spare", general.Member)
	for i, n := range lab.On(s.doomed, s.doomed, spare) {
		s.Pod(lab.App{Name: "db", Stop: time.Second}, func(pod *corev1.Pod) {
			pod.Name, pod.Spec.NodeName = fmt.Sprint("db-", i), n.Name
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps.kruise.io/v1beta1", Kind: "StatefulSet", Name: "db", UID: "db", Controller: new(true)}}
		})
	}
	s.Settle()
	s.Queue()

	s.retire()
	s.Await("an eviction", func() bool { return len(s.Score().Pods.Removed()) > 0 })
	s.Sleep(4 * time.Second) // the operator has yet to make the successor

	s.expectFewest("db", 2)
}

func TestAPodThatAScaleDownWillRemoveDoesNotStandInForOneThatMoves(t *testing.T) {
	s := begin(t)
	spare := s.Node("spare", general.Member)
	s.StatefulSet(lab.App{Name: "db", On: lab.On(s.doomed, s.doomed, spare), Stop: 10 * time.Second},
		func(set *appsv1.StatefulSet) { set.Spec.PodManagementPolicy = appsv1.OrderedReadyPodManagement })
	s.Settle()
	s.Queue()
	s.retire()
	s.Await("an eviction", func() bool { return len(s.Score().Pods.Removed()) > 0 })

	_, err := s.Client.AppsV1().StatefulSets(s.Namespace).Patch(s.Context(), "db", types.MergePatchType, []byte(`{"spec":{"replicas":2}}`), metav1.PatchOptions{})
	s.Must(err)
	s.Sleep(3 * time.Second)

	if removed := s.Score().Pods.On(s.doomed).Removed(); len(removed) > 1 {
		t.Errorf("both of the replicas that are wanted are down:\n%v", removed)
	}
}

func TestAStatefulSetThatIsAboutToBeMadeAgainKeepsItsPods(t *testing.T) {
	s := begin(t)
	s.Node("small", lab.Size("cpu=500m"))
	s.StatefulSet(lab.App{Name: "db", Replicas: 3, On: lab.On(s.doomed), Requests: "cpu=1"})
	s.Settle()
	s.Queue()
	s.retire()
	s.awaitPending(3)
	s.Await("the cordon", s.doomed.Cordoned)

	s.Must(s.Client.AppsV1().StatefulSets(s.Namespace).Delete(s.Context(), "db", metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationOrphan)}))

	s.awaitNoPlaceholder()
	s.Sleep(2 * time.Second)
	s.expectNothingRemoved()
}
