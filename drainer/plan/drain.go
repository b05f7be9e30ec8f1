package plan

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastcall/lastcall/drainer/cluster"
	"github.com/lastcall/lastcall/drainer/room"
)

// Rules are the settings that hold for every drain.
type Rules struct {
	// Margin is kept free before the deadline, for kubelet to kill a pod and tear it
	// down. A long notice gets up to twice as much: see MarginFor.
	Margin time.Duration
	// MaxWait is how long pods may wait before their drain is reported as blocked.
	MaxWait time.Duration
	// LoadBalancerDelay is how long load balancers need to stop sending to a node.
	LoadBalancerDelay time.Duration
	// ReleaseDelay is how long a hold is kept once there is nothing else to wait for.
	ReleaseDelay time.Duration
	KeepServing  bool
	ReplaceFirst bool
}

// DefaultRules are Lastcall's defaults.
func DefaultRules() Rules {
	return Rules{
		Margin:            5 * time.Second,
		MaxWait:           10 * time.Minute,
		LoadBalancerDelay: 2 * time.Minute,
		KeepServing:       true,
		ReplaceFirst:      true,
	}
}

// Drain is the situation of one node.
type Drain struct {
	Start, Deadline time.Time
	// Margin, if set, takes the place of Rules.Margin.
	Margin time.Duration
	// NotBefore means that the machine may outlive the deadline.
	NotBefore bool
	// Guessed means that nobody said when the machine goes. The deadline ends the waiting
	// for replacements, but shortens no grace period.
	Guessed bool
	// MachineReturns means that the machine comes back, so a pod left on it may survive.
	MachineReturns bool
	// CloudWaits means that the cloud waits, so a do-not-disrupt pod may keep working.
	CloudWaits bool
	// CanWait means that the deadline is not near, so no serving pod is evicted that has nowhere to go.
	CanWait bool
	// Stopping means that the host is already shutting down.
	Stopping bool
	// KeepBudgets forbids bypassing a budget, even at last call.
	KeepBudgets bool
	// Held means that the machine goes when the drain is done, so that volumes and
	// load balancers are worth waiting for.
	Held bool
	// Excluded is when the node was taken out of load balancers, if it has been.
	Excluded time.Time
	// LeavesNewPods means that the node was emptied for maintenance, so a pod that has been put there since is part of that.
	LeavesNewPods bool
	// Guarded means that other tools' evictions are refused while a pod waits for its replacement.
	Guarded bool
	// Asked is set in another tool's drain, to the pods that it has tried to evict. No others are planned.
	Asked map[types.UID]bool
	// OwnPod is a pod that is left alone until its last call: the caller's own.
	OwnPod types.NamespacedName
	// ReleaseDelay, if set, takes the place of the Rules' own.
	ReleaseDelay *time.Duration

	// last is filled in by the planner: the pods that stop last, and the time that is set aside for them.
	last     map[types.UID]bool
	setAside time.Duration
}

// Near is how long before its deadline a drain that can wait starts to accept a loss of
// capacity: from then on, pods move as they would for any other notice.
const Near = time.Hour

// IsFarFromDeadline reports a drain that can wait, and whose deadline is not [Near].
func (d Drain) IsFarFromDeadline(now time.Time) bool {
	return d.CanWait && now.Before(d.Deadline.Add(-Near))
}

// ForRoom is what a survey needs to know. A pod that moved to a node with a notice would only have to move
// again, but a fleet whose machines come back must be able to take turns.
func (d Drain) ForRoom(now time.Time) room.Drain {
	return room.Drain{AvoidsNodesAtRisk: d.IsFarFromDeadline(now) && !d.MachineReturns, CanWait: d.CanWait}
}

// MarginFor is the time that a drain keeps free before its deadline: an eighth of the time that
// it has, but at least Margin and at most twice that.
func (r Rules) MarginFor(d Drain) time.Duration {
	margin := cmp.Or(d.Margin, r.Margin)
	return max(margin, min(d.Deadline.Sub(d.Start)/8, 2*margin).Round(time.Second))
}

const leeway = 250 * time.Millisecond

// Grace is what a pod gets if it is asked to stop now. It has to be right the first
// time, because kubelet ignores later requests. It is never zero, which would remove
// the pod from the API while it still runs.
func (r Rules) Grace(pod *corev1.Pod, d Drain, now time.Time) time.Duration {
	grace := cluster.OwnGrace(pod)
	// A request at last call is always a moment late, which should not cost a whole second.
	if left := d.Deadline.Add(-r.MarginFor(d)).Sub(now); !d.Guessed && !d.isOvertime(now) && left < grace-leeway {
		grace = left
	}
	return max(grace.Truncate(time.Second), time.Second)
}

// LastCall is when a pod's waiting ends.
func (r Rules) LastCall(pod *corev1.Pod, d Drain) time.Time {
	return d.Deadline.Add(-r.MarginFor(d) - d.timeToStop(pod))
}

// lastFullGrace is the latest that a pod can be asked to stop and still have all of its grace period.
func (r Rules) lastFullGrace(pod *corev1.Pod, d Drain) time.Time {
	if d.Guessed {
		return r.LastCall(pod, d)
	}
	return Earliest(d.Deadline.Add(-r.MarginFor(d)-cluster.OwnGrace(pod)), r.LastCall(pod, d))
}

// isOvertime reports a machine that is still up after the earliest time it could have gone.
func (d Drain) isOvertime(now time.Time) bool {
	return (d.NotBefore || d.Guessed) && !now.Before(d.Deadline)
}

// Earliest is the earlier of two times, of which a zero one is none.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}

// Latest is the later of two times.
func Latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
