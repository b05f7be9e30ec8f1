package account

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lastcall/lastcall/api/v1alpha1"
	"github.com/lastcall/lastcall/test/lab"
)

func TestEachKindOfHarmIsCountedWhoeverDrains(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*story){
		"agent":      func(s *story) { s.Agent(s.doomed) },
		"controller": func(s *story) { s.Controller(); s.Agent(s.doomed) },
		"queue":      func(s *story) { s.Queue().AwaitLog("ready to take drains up"); s.Agent(s.doomed) },
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t)
			s.lone("db", 2*time.Second)
			s.held("zk")
			s.Deployment(lab.App{Name: "api", On: lab.On(s.doomed), Grace: 2 * time.Second}) // so that its last call is late
			s.Pod(lab.App{Name: "training", On: lab.On(s.doomed), Stop: lab.Never, Grace: 2 * time.Second})
			s.DaemonSet(lab.App{Name: "logs"})
			s.Settle()
			start(s)

			s.doomed.Machine.Preempt(20 * time.Second)

			s.expectAgreement("db", "zk", "api")
			told := s.doomed.AwaitClosedTermination()
			s.expectSummary(told, "/db down ")
			s.expectSummary(told, "; 1 pod killed; 1 pod bypassed a budget")
			for _, pod := range told.Status.Pods {
				if pod.Workload == "Deployment/api" && (pod.Detached.IsZero() || pod.Replaced.IsZero() || pod.Replaced.After(pod.Withdrawn)) {
					t.Errorf("it does not show that api was replaced first: %+v", pod)
				}
			}
			if len(told.Status.Pods) != 4 || told.Labels[v1alpha1.HarmedLabel] != "true" || told.Labels[v1alpha1.OpenLabel] != "" {
				t.Errorf("it has %d pods, and the labels %v", len(told.Status.Pods), told.Labels)
			}
		})
	}
}

func TestOverlappingDrainsCountEachSecondOnce(t *testing.T) {
	t.Parallel()
	for _, withController := range []bool{false, true} {
		t.Run(fmt.Sprint("controller ", withController), func(t *testing.T) {
			s := begin(t)
			second := s.Node("second")
			s.Deployment(lab.App{Name: "web", On: lab.On(s.doomed, second, s.spare), Start: 4 * time.Second})
			s.Settle()
			if withController {
				s.Controller()
			}
			s.Agent(s.doomed)
			s.Agent(second)

			s.doomed.Machine.Preempt(ample)
			s.doomed.AwaitEmpty()
			s.Sleep(time.Second)
			second.Machine.Preempt(ample)

			second.AwaitClosedTermination()
			s.expectAgreement("web")
			if lost := lab.LossOf("web", s.Terminations()).LostReplicaSeconds; lost < 7 {
				t.Errorf("two replicas were each away for 4 s, and %.1f replica-seconds are told of", lost)
			}
		})
	}
}

func (s *story) patch(deployment, patch string) {
	s.t.Helper()
	_, err := s.Client.AppsV1().Deployments(s.Namespace).Patch(s.Context(), deployment, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	s.Must(err)
}

func TestARolloutAndAScaleDownAreNotTheDrainsHarm(t *testing.T) {
	s := begin(t)
	for _, name := range []string{"rolled", "shrunk"} {
		s.Deployment(lab.App{Name: name, On: lab.On(s.doomed, s.spare), Start: 2 * time.Second, Stop: 2 * time.Second}, func(d *appsv1.Deployment) {
			d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(0)), MaxUnavailable: new(intstr.FromInt32(2))}
		})
		s.Budget(name, lab.MinAvailable("2"))
	}
	s.Settle()
	// Each eviction arrives just after its pod has been deleted, and Kubernetes then accepts it.
	s.API.Inject(lab.Fault{Match: lab.Evictions, When: func(c lab.Call) bool {
		for len(s.Score().Pods.Removed().Where(func(p lab.PodScore) bool { return p.Name == c.Name })) == 0 && s.Context().Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		return false
	}})
	s.Agent(s.doomed)
	s.doomed.Machine.Preempt(ample)
	s.doomed.AwaitTermination("to list the pods", func(t v1alpha1.Termination) bool { return len(t.Status.Pods) == 2 })

	s.patch("rolled", `{"spec":{"template":{"metadata":{"annotations":{"version":"2"}}}}}`)
	s.patch("shrunk", `{"spec":{"replicas":0}}`)

	s.expectSummary(s.doomed.AwaitClosedTermination(), v1alpha1.NoHarm)
	if s.Score().Apps["rolled"].Outage == 0 || len(s.API.Calls(lab.Evictions).Succeeded()) == 0 {
		t.Error("the rollout was meant to take every pod down, and an eviction to be accepted")
	}
}

func TestAWorkloadThatWasShortBeforeHasRecoveredWhenItIsNoWorseOff(t *testing.T) {
	s := begin(t)
	s.Deployment(lab.App{Name: "web", On: lab.On(s.doomed), Start: time.Second})
	s.Settle()
	s.Agent(s.doomed)
	// A second pod that never gets Ready.
	s.spare.Update(func(n *corev1.Node) { n.Spec.Unschedulable = true })
	s.doomed.Update(func(n *corev1.Node) { n.Spec.Unschedulable = true })
	broken := s.Node("broken")
	broken.PowerOff()
	s.patch("web", `{"spec":{"replicas":2}}`)
	s.Await("a pod on the broken node", func() bool { return len(broken.Pods()) == 1 })
	broken.Update(func(n *corev1.Node) { n.Spec.Unschedulable = true })
	s.spare.Update(func(n *corev1.Node) { n.Spec.Unschedulable = false })

	s.doomed.Machine.Preempt(ample)

	s.expectSummary(s.doomed.AwaitClosedTermination(), v1alpha1.NoHarm)
	s.expectAgreement("web")
}

func TestAnOutageIsFollowedAfterTheNodeIsGone(t *testing.T) {
	s := begin(t)
	s.lone("db", 4*time.Second)
	s.Settle()
	s.Controller()
	s.Agent(s.doomed)

	s.doomed.Machine.Preempt(ample)
	s.doomed.AwaitEmpty()
	s.doomed.Delete()

	s.expectAgreement("db")
	if told := s.doomed.AwaitClosedTermination(); told.Status.Phase != v1alpha1.PhaseGone || told.Status.Workloads[0].Recovered.IsZero() {
		t.Errorf("it ends like this: %+v", told.Status)
	}
}

func TestAnOutageIsFollowedAfterTheNoticeIsCalledOff(t *testing.T) {
	s := begin(t)
	s.StatefulSet(lab.App{Name: "db", On: lab.On(s.doomed, s.spare), Start: 12 * time.Second})
	s.Settle()
	s.Agent(s.doomed)
	s.doomed.Machine.Maintain(time.Now().Add(ample))
	s.doomed.AwaitEmpty()

	s.doomed.Machine.Cancel()

	s.doomed.AwaitTermination("to be restored", func(t v1alpha1.Termination) bool { return t.Status.Phase == "restored" })
	s.expectAgreement("db")
}

// The API shows a dead machine's pods as Ready until the node controller notices.
func TestPodsThatDieWithTheMachineAreDatedFromItsDeadline(t *testing.T) {
	s := begin(t)
	s.lone("db", 0)
	s.Settle()
	s.Controller()
	s.Agent(s.doomed)
	s.API.Inject(lab.Fault{Match: lab.Evictions, Status: 500})
	s.API.Inject(lab.Fault{Match: lab.Match{Verb: "delete", Resource: "pods"}, Status: 500})

	s.doomed.PowerOffAt(s.doomed.Machine.Preempt(6 * time.Second))
	s.Await("the power cut", s.doomed.Off)
	s.Sleep(3 * time.Second)
	s.doomed.MarkUnreachable()
	s.doomed.AwaitTermination("to tell of the outage", isDown)
	s.Must(s.Client.CoreV1().Pods(s.Namespace).Delete(s.Context(), "db-0", *metav1.NewDeleteOptions(0)))

	s.expectAgreement("db")
	told := s.doomed.AwaitClosedTermination()
	s.expectSummary(told, "1 pod died")
	if !phaseOf(told, v1alpha1.PhaseGone).Estimated {
		t.Errorf("the cloud did not say when the machine went: %+v", told.Status.Phases)
	}
}

func TestANodeThatWasOnlyCutOffHasLostNoPod(t *testing.T) {
	s := begin(t)
	s.held("zk")
	s.Settle()
	s.Controller()
	s.Agent(s.doomed)
	s.doomed.Machine.Preempt(ample)
	s.doomed.AwaitTermination("to say what it waits for", func(t v1alpha1.Termination) bool { return t.Status.WaitingFor != "" })
	setReady := func(status corev1.ConditionStatus) {
		s.doomed.UpdateStatus(func(n *corev1.Node) {
			for i := range n.Status.Conditions {
				if n.Status.Conditions[i].Type == corev1.NodeReady {
					n.Status.Conditions[i].Status, n.Status.Conditions[i].LastTransitionTime = status, metav1.Now()
				}
			}
		})
	}

	setReady(corev1.ConditionUnknown)
	s.doomed.AwaitTermination("to take the pod for dead", func(t v1alpha1.Termination) bool { return t.Status.Harm.PodsDied == 1 })
	setReady(corev1.ConditionTrue)

	s.doomed.AwaitTermination("to take that back", func(t v1alpha1.Termination) bool {
		return t.Status.Harm.PodsDied == 0 && t.Status.Phase != v1alpha1.PhaseGone
	})
}

func TestAnEvictionThatTakesEffectLongAfterTheNoticeIsCalledOffIsCounted(t *testing.T) {
	s := begin(t)
	s.StatefulSet(lab.App{Name: "db", On: lab.On(s.doomed, s.spare), Start: 2 * time.Second})
	s.Settle()
	s.API.Inject(lab.Fault{Match: lab.Evictions, When: func(lab.Call) bool {
		s.doomed.Machine.Cancel()
		for s.doomed.Cordoned() && s.Context().Err() == nil {
			time.Sleep(50 * time.Millisecond)
		}
		time.Sleep(4 * time.Second)
		return false
	}})
	s.Agent(s.doomed)

	s.doomed.Machine.Maintain(time.Now().Add(ample))

	s.Await("the eviction", func() bool { return len(s.Score().Pods.Removed()) > 0 })
	if told := s.doomed.AwaitClosedTermination().Status.Harm; told.LostReplicaSeconds < 1 {
		t.Errorf("a replica was missing for 2 s, and the harm is given as %+v", told)
	}
}
