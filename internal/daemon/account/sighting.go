package account

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lastcall/lastcall/drainer/cluster"
)

// sighting is a pod as a watch or a list showed it.
type sighting struct {
	*corev1.Pod
	at      time.Time
	deleted bool
	// onDraining says that Lastcall is draining the pod's node, and onFailed that the node is not Ready.
	onDraining, onFailed bool
}

func sight(s *cluster.Snapshot, pod *corev1.Pod, deleted bool) sighting {
	seen := sighting{Pod: pod, at: now(), deleted: deleted}
	if node := s.Node(pod.Spec.NodeName); node != nil {
		seen.onDraining, seen.onFailed = cluster.IsDrainedByLastcall(node), cluster.HasFailed(node)
	}
	return seen
}

// disruption is why the pod was disrupted. It is empty for one that its own controller deleted, in a rollout or a scale-down.
func (s sighting) disruption() string {
	if c := cluster.Condition(s.Pod, corev1.DisruptionTarget); c.Status == corev1.ConditionTrue {
		return c.Reason
	}
	return ""
}

// wasDeletedPlainly reports a stopping pod that nothing has disrupted. An eviction sets its condition before it deletes.
func (s sighting) wasDeletedPlainly() bool {
	return cluster.IsTerminating(s.Pod) && cluster.Condition(s.Pod, corev1.DisruptionTarget).Status == ""
}

// moment is when something happened. A rough one may be half a second off.
type moment struct {
	time.Time
	rough bool
}

const (
	halfSecond = time.Second / 2
	// promptly is how soon a watch that keeps up tells of a change.
	promptly = 250 * time.Millisecond
)

// dated is the time of a change, from the whole second that Kubernetes stamped on it and the time at which it was seen.
func (s sighting) dated(stamp time.Time) moment {
	if stamp.IsZero() {
		return moment{Time: s.at}
	}
	second := stamp.UTC()
	if s.at.Sub(second) < time.Second+promptly {
		return moment{Time: earlier(s.at, second.Add(time.Second))}
	}
	return moment{Time: second.Add(halfSecond), rough: true}
}

func (s sighting) created() time.Time { return earlier(s.CreationTimestamp.UTC(), s.at) }

// withdrawn is when a terminating pod was told to stop. Kubelet's confirmation of its end can overwrite
// the deletion timestamp, and then only a disruption's condition tells. Otherwise it is zero.
func (s sighting) withdrawn() moment {
	if ended, _ := cluster.Ending(s.Pod); ended.IsZero() || cluster.GraceGiven(s.Pod) > 0 || cluster.DeletedAt(s.Pod).Before(ended) {
		return s.dated(cluster.DeletedAt(s.Pod))
	}
	if s.disruption() != "" {
		return s.dated(cluster.Condition(s.Pod, corev1.DisruptionTarget).LastTransitionTime.Time)
	}
	return moment{}
}

// wasJustDrained reports a pod that was evicted and then ended, a moment ago. That is a drain's
// doing, even if a drainer that has yet to read the cloud's clock takes the drain for a later one.
func (s sighting) wasJustDrained() bool {
	if !cluster.IsTerminating(s.Pod) || outcomes[s.disruption()] == "" {
		return false
	}
	ended, _ := cluster.Ending(s.Pod)
	return s.at.Sub(ended) < recallFor && s.withdrawn().Before(ended.Add(time.Second))
}

// readyAt is when the pod became Ready, which a kubelet's clock cannot put before its creation.
func (s sighting) readyAt() moment { return s.datedByKubelet(cluster.ReadySince(s.Pod)) }

func (s sighting) datedByKubelet(stamp time.Time) moment {
	if stamp.Before(s.CreationTimestamp.Time) {
		return moment{Time: s.at, rough: true}
	}
	return s.dated(stamp)
}

// interruptedAt is when kubelet found that the pod's containers had ended unseen, as it does after a reboot. It is zero if they have not.
func (s sighting) interruptedAt() (at moment) {
	for _, c := range s.Status.ContainerStatuses {
		var stamp time.Time
		switch exit, earlierExit := c.State.Terminated, c.LastTerminationState.Terminated; {
		case cluster.IsUnseenExit(exit):
			stamp = exit.FinishedAt.Time
		case cluster.IsUnseenExit(earlierExit):
			stamp = cmp.Or(earlierExit.FinishedAt.Time, startOf(c.State)) // not every runtime dates it
		}
		if !stamp.IsZero() && s.dated(stamp).After(at.Time) {
			at = s.dated(stamp)
		}
	}
	return at
}

func startOf(state corev1.ContainerState) time.Time {
	switch {
	case state.Running != nil:
		return state.Running.StartedAt.Time
	case state.Terminated != nil:
		return state.Terminated.StartedAt.Time
	}
	return time.Time{}
}

// unreadyAt is when a pod that was Ready stopped serving.
func (s sighting) unreadyAt() moment {
	at := moment{Time: s.at}
	if !cluster.HasReadyCondition(s.Pod) {
		at = s.datedByKubelet(cluster.ReadySince(s.Pod))
	}
	if cluster.IsTerminating(s.Pod) {
		if withdrawn := s.withdrawn(); !withdrawn.IsZero() && !withdrawn.After(at.Time) {
			return withdrawn
		}
	}
	return at
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
