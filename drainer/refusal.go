package drainer

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// retryRefused is how soon a refused replacement may be tried again. A pod that its budget
// holds is looked at every probeEvery, so this needs no wake-up of its own.
const retryRefused = 10 * time.Second

// giveBack returns a detached pod to its ReplicaSet if the replacement could not even be
// created, as under a full quota. Evicting it as it is would not do: a ReplicaSet that
// stays short backs off for up to a quarter of an hour, and an orphan's going does not wake it.
func (p *planner) giveBack(pod *corev1.Pod, giveUp time.Time) (Step, bool) {
	m, deployment := markOf(pod), p.cluster.deployments[WorkloadOf(pod)]
	if adopted := m.RefusedAt.Add(confirmWithin); metav1.GetControllerOfNoCopy(pod) == nil && p.now.Before(adopted) {
		return Step{Action: Wait, Reason: Asking, Detail: "waiting for its ReplicaSet to take it back", Until: giveUp, wake: adopted}, true
	}
	created := func(other *corev1.Pod) bool { return !terminating(other) && !finished(other) }
	if !m.detached() || deployment == nil || p.replaced(pod, deployment, created) {
		return Step{}, false
	}
	for _, c := range deployment.Status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			return Step{Action: Keep, Reason: Replacing, Detail: "its replacement could not be created: " + c.Message, Until: giveUp}, true
		}
	}
	return Step{}, false
}

// refusal says why a pod that was given back is not detached again now. A quota may have
// room for one more pod though not for all, so a workload at rest tries them one at a time.
func (p *planner) refusal(pod *corev1.Pod) string {
	m, w := markOf(pod), p.workload(pod)
	if m.Refused == "" {
		return ""
	}
	goesFirst := func(other *corev1.Pod) bool {
		o := markOf(other)
		busy := o.detached() || (!ready(other) && !finished(other)) || p.cluster.attemptOn(other.UID).removing()
		return busy || (o.Refused != "" && cmp.Or(o.RefusedAt.Compare(m.RefusedAt), cmp.Compare(other.UID, pod.UID)) < 0)
	}
	if p.now.Before(m.RefusedAt.Add(retryRefused)) || slices.ContainsFunc(w.all, goesFirst) {
		return m.Refused
	}
	return ""
}
