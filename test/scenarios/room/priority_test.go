package room_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastcall/lastcall/test/lab"
)

// class makes a PriorityClass, and returns the edit that gives it to a pod.
func (s *story) class(name string, value int32, policy corev1.PreemptionPolicy) func(*corev1.PodTemplateSpec) {
	class := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace + "-" + name}, Value: value, PreemptionPolicy: &policy}
	_, err := s.Client.SchedulingV1().PriorityClasses().Create(s.Context(), class, metav1.CreateOptions{})
	s.Must(err)
	return func(pod *corev1.PodTemplateSpec) { pod.Spec.PriorityClassName = class.Name }
}

func TestAPodThatCannotPreemptWaitsForAMachine(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		own, neighbour int32
		policy         corev1.PreemptionPolicy
	}{
		"its priority is negative": {-5, 0, corev1.PreemptLowerPriority},
		"its class never preempts": {100, -10, corev1.PreemptNever},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t)
			full := s.Node("full", general.Member)
			s.Deployment(lab.App{Name: "filler", On: lab.On(full), Requests: "cpu=4", Edit: s.class("filler", c.neighbour, corev1.PreemptLowerPriority)})
			s.db(s.class("db", c.own, c.policy))
			s.reclaim(ample)

			s.awaitPending(1)
			s.Sleep(2 * time.Second)
			s.expectNothingRemoved()

			s.Node("fresh", general.Member)
			s.awaitMoved(s.doomed)
		})
	}
}
