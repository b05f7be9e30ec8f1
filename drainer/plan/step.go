package plan

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/lastcall/lastcall/drainer/cluster"
	"github.com/lastcall/lastcall/drainer/room"
)

// Step is what to do about one pod now, and why. Package explain puts it into words.
type Step struct {
	Pod    *corev1.Pod
	Action Action
	Reason Reason
	// Grace is set for Evict and Delete.
	Grace time.Duration
	// IfUnchanged says that an eviction must fail if the pod has changed since it was planned.
	IfUnchanged bool
	// Until is the latest that a Wait, Keep or Replace lasts.
	Until time.Time
	// Retry is a request that did not take effect and is still wanted. The executor decides when to repeat it.
	Retry *Step
	// Priority says how a request ranks among others.
	Priority Priority
	// Trouble says that the pod's owner should hear of this.
	Trouble bool

	// Deployment and Budgets are the pod's. OverBudget says that those are in the way.
	Deployment *appsv1.Deployment
	Budgets    []*policyv1.PodDisruptionBudget
	OverBudget bool
	// Request is the latest about the pod.
	Request Request
	// The rest are set where they are part of the reason. Obstacle is why the pod is not replaced
	// first, and Unscheduled its placeholder, or a pod of its workload, for which the scheduler has found no node.
	Obstacle    Obstacle
	Unscheduled *corev1.Pod
	Room        room.Problem
	// MachineAsked says that something asks the autoscaler for the room that the pod waits for.
	MachineAsked bool
	// PlaceholderRefused is why the pod has no placeholder, in Kubernetes' words.
	PlaceholderRefused string

	// serving is set for Replace: see servingBefore.
	serving int32
	// hides is set for Replace and Keep: see hidesFromKarpenter.
	hides bool
	// departure is set for Evict in a drain that can wait, but for its time.
	departure Departure
	// wake is when to look again, if that is before Until.
	wake time.Time
}

// IsRequest reports a step that asks something of the API server.
func (s Step) IsRequest() bool { return s.Action != Wait && s.Action != Leave }

// Marked returns a copy of the pod as a Keep or Replace step leaves it.
func (s Step) Marked(now time.Time) *corev1.Pod {
	switch {
	case s.Action == Replace && s.hides:
		return cluster.HideFromKarpenter(cluster.Detach(s.Pod, s.Deployment, s.serving), s.Until)
	case s.Action == Replace:
		return cluster.Detach(s.Pod, s.Deployment, s.serving)
	case s.hides:
		return cluster.HideFromKarpenter(s.Pod, s.Until)
	case s.Obstacle.Kind == ReplacementRefused && cluster.IsDetached(s.Pod):
		return cluster.GiveBack(s.Pod, s.Obstacle.Name, now)
	}
	return cluster.Keep(s.Pod, now)
}

// Action is a thing to do to a pod.
type Action string

// The actions.
const (
	Evict   Action = "evict"
	Delete  Action = "delete"  // gracefully, but past whatever refuses its eviction
	Keep    Action = "keep"    // mark it as staying, for other nodes to rely on; a detached pod is given back, or hidden from Karpenter
	Replace Action = "replace" // detach it, so that its ReplicaSet starts another
	Wait    Action = "wait"
	Leave   Action = "leave" // to kubelet; the drain does not wait for it
)

// Reason says why an action was chosen. The values appear in logs and in Events' timelines.
type Reason string

// The reasons for a pod to go.
const (
	Free               Reason = "Free"               // nothing holds it
	Finished           Reason = "Finished"           // its containers have ended
	OnlyReplica        Reason = "OnlyReplica"        // it can have no sibling, and cannot be replaced first
	ServesFromCordoned Reason = "ServesFromCordoned" // its only sibling is on a node that nobody has drained
	HostStopping       Reason = "HostStopping"       // there is no time to wait for a sibling
	Unwanted           Reason = "Unwanted"           // it is detached, and its Deployment was scaled down or deleted
	AtLastCall         Reason = "LastCall"           // the deadline is near
)

// The reasons for a pod to stay.
const (
	Stopping       Reason = "Stopping"       // it has been told to stop
	Asking         Reason = "Asking"         // a request is on its way, or about to be
	Retrying       Reason = "Retrying"       // a request failed or was denied
	Loading        Reason = "Loading"        // the cluster is still being read
	Budgeted       Reason = "Budget"         // a disruption budget holds it
	WouldBypass    Reason = "WouldBypass"    // held past last call, and Drain.KeepBudgets is set
	LastServing    Reason = "LastServing"    // its workload has no Ready pod elsewhere
	Replacing      Reason = "Replacing"      // its replacement is not Ready yet
	DoNotDisrupt   Reason = "DoNotDisrupt"   // it asked to be left alone
	NoRoom         Reason = "NoRoom"         // it fits on no other node
	KeepsCapacity  Reason = "KeepsCapacity"  // its going would leave its Deployment with fewer pods than a rollout does
	MayRecover     Reason = "MayRecover"     // it or its node has only just stopped being Ready, and the drain can wait
	Orphaned       Reason = "Orphaned"       // its StatefulSet may be about to be made again, and the drain can wait
	TakingTurns    Reason = "TakingTurns"    // an earlier move is not complete, and the drain can wait
	LeavesBudget   Reason = "LeavesBudget"   // a sibling with less time needs the budget
	NodeNotReady   Reason = "NodeNotReady"   // no kubelet will confirm its end
	GoesLast       Reason = "GoesLast"       // it is critical, serves volumes, or is the drainer's own
	NodesOwn       Reason = "NodesOwn"       // a DaemonSet's or a static pod
	MaySurvive     Reason = "MaySurvive"     // the machine comes back
	KeepsReturning Reason = "KeepsReturning" // its replacement would land here again
)

// Priority ranks requests. Controllers and the scheduler work in order, so a flood of evictions would
// put the replacement that a workload's last pod waits for behind hundreds that are less urgent.
type Priority int

// The priorities.
const (
	Ordinary Priority = iota
	// Leads brings the first replacement of a Deployment that serves only from draining nodes.
	Leads
	// Follows is for that Deployment's other pods.
	Follows
	// Last is for a finished pod. A node can hold hundreds, and nothing is lost while they wait.
	Last
)
