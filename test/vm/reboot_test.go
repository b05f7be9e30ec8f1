//go:build vm

package vm

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastcall/lastcall/internal/record"
	"github.com/lastcall/lastcall/test/cloud/azure"
	"github.com/lastcall/lastcall/test/lab"
)

func TestRebootIsCancelledOnceAndThenHappens(t *testing.T) {
	subscription := azure.New()
	s := begin(t, subscription, ampleBand)
	schedule := func() *azure.Event {
		return subscription.Schedule(azure.Plan{Type: "Reboot"}, s.node.Machine.(*azure.Machine))
	}
	s.StatefulSet(s.graceful("ledger"))
	budget := s.Budget("ledger", lab.MinAvailable("1"))
	s.Settle()
	ledger := s.running("ledger")

	t.Log("a reboot is called off while a budget holds the drain")
	event := schedule()
	s.awaitPhase(record.Draining)
	if !s.node.Cordoned() {
		t.Error("the node was not cordoned")
	}
	event.Cancel()
	s.awaitRestored()
	if now := s.latest(ledger); now.UID != ledger.UID || !lab.Ready(now) || event.Approvals() > 0 {
		t.Fatalf("want the pod untouched and no approval, got %d approvals and %v", event.Approvals(), s.score(ledger))
	}

	t.Log("the next one goes ahead")
	s.Must(s.Client.PolicyV1().PodDisruptionBudgets(s.Namespace).Delete(s.Context(), budget.Name, metav1.DeleteOptions{}))
	event = schedule()
	s.Await("the approval", func() bool { return event.Approvals() > 0 })
	if !s.node.Empty() {
		t.Errorf("the reboot was approved before the pod was gone: %v", s.score(ledger))
	}
	s.expectCleanStop(ledger)
	s.awaitPhase(record.Released)
	pressed := s.shutDown()
	t.Logf("the power went %s after the button", between(pressed, time.Now()))
	if !s.node.Cordoned() {
		t.Error("the node was uncordoned before it was back")
	}

	// Azure may list the event for a while after the machine is up.
	s.boot(nil)
	event.Complete()
	s.awaitRestored()
	s.Pod(s.graceful("newcomer"), func(p *corev1.Pod) {
		p.Labels = map[string]string{lab.AppLabel: "newcomer"} // so that the scheduler places it
		p.Spec.NodeSelector[corev1.LabelHostname] = guestName
	})
	s.Await("a new pod to run on the guest", func() bool { return s.servesFrom(s.node, "newcomer") })

	t.Log("the chart is uninstalled, which runs the image's cleanup")
	s.helm("uninstall")
	if text, left := s.node.Object().Annotations[record.Annotation]; left {
		t.Errorf("the record is still there: %s", text)
	}
}

// awaitRestored also checks that no mark of the drain is left.
func (s *story) awaitRestored() {
	s.t.Helper()
	s.awaitPhase(record.Restored)
	node := s.node.Object()
	_, excluded := node.Labels[corev1.LabelNodeExcludeBalancers]
	if node.Spec.Unschedulable || excluded {
		s.t.Errorf("restored, but cordoned is %t and excluded from load balancers is %t", node.Spec.Unschedulable, excluded)
	}
	// Kubernetes' own taints follow a moment later.
	s.Await("the taints to go", func() bool { return len(s.node.Object().Spec.Taints) == 0 })
}
