package aws_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lastcall/lastcall/test/cloud"
	"github.com/lastcall/lastcall/test/cloud/aws"
)

func setReady(status corev1.ConditionStatus) func(*corev1.Node) {
	return func(n *corev1.Node) {
		n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status}}
	}
}

func TestALaunchHookIsCompletedOnceItsNodeIsReady(t *testing.T) {
	s := begin(t)
	s.queue()
	m := s.account.Start(aws.Spec{})

	m.AwaitLaunch(ample, aws.EC2, aws.InService)
	s.Await("the message to be read", func() bool { return s.account.Calls("DescribeLifecycleHooks") > 0 })
	node := s.join("new", m, setReady(corev1.ConditionFalse))
	s.Sleep(3 * time.Second)
	ready := time.Now()
	node.UpdateStatus(setReady(corev1.ConditionTrue))

	if log := s.awaitResult(m.HoldOf(aws.LaunchHook), cloud.Continued); log.Ended.Before(ready) {
		t.Error("the hook was completed before the Node was Ready")
	}
	s.awaitSettled()
	s.expectUntouched(node)
}

func TestALaunchIntoTheWarmPoolWaitsForNoNode(t *testing.T) {
	s := begin(t)
	s.queue("--join-wait=1h")
	m := s.account.Start(aws.Spec{})

	m.AwaitLaunch(ample, aws.EC2, aws.WarmPool)

	s.awaitResult(m.HoldOf(aws.LaunchHook), cloud.Continued)
	s.awaitSettled()
}

func TestAWarmPoolMachineIsDrainedRestoredAndDrainedAgain(t *testing.T) {
	inBothModes(t, func(s *story, start starter) {
		s.web()
		start()

		s.machine.ScaleInToWarmPool(ample)
		s.awaitRelease(s.doomed)

		s.Sleep(time.Second) // AWS's times are whole seconds
		s.machine.AwaitLaunch(ample, aws.WarmPool, aws.InService)
		s.awaitRestored(s.doomed)

		s.Sleep(time.Second)
		s.machine.ScaleIn(ample)
		s.awaitRelease(s.doomed)
		if !s.doomed.Cordoned() {
			s.t.Error("the second scale-in did not cordon")
		}
	})
}

func TestAMachineThatLeavesTheWarmPoolForGoodIsReleasedAgain(t *testing.T) {
	inBothModes(t, func(s *story, start starter) {
		start()
		s.machine.ScaleInToWarmPool(ample)
		s.awaitRelease(s.doomed)
		s.Await("the record of it", func() bool { return s.posts()["released"] > 0 })

		s.Sleep(time.Second) // AWS's times are whole seconds
		s.machine.ScaleIn(ample)

		s.awaitRelease(s.doomed)
	})
}

func TestAMachineThatWasStoppedInTheWarmPoolReturnsToService(t *testing.T) {
	s := begin(t)
	s.queue()
	s.machine.ScaleInToWarmPool(ample)
	s.awaitRelease(s.doomed)
	s.doomed.PowerOff()
	s.doomed.MarkUnreachable()
	s.machine.ChangeState("stopped")
	s.Await("the taint", s.outOfService)

	s.Sleep(time.Second)
	s.machine.ChangeState("running")
	s.machine.AwaitLaunch(ample, aws.WarmPool, aws.InService)
	s.awaitSettled()
	s.Sleep(time.Second)
	ready := time.Now()
	s.doomed.PowerOn()

	if log := s.awaitResult(s.machine.HoldOf(aws.LaunchHook), cloud.Continued); log.Ended.Before(ready) {
		t.Error("the hook was completed before the Node was Ready")
	}
	s.awaitRestored(s.doomed)
}
