package plan

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastcall/lastcall/drainer/cluster"
	"github.com/lastcall/lastcall/drainer/room"
)

// Progress is what a drain has done and read so far, beyond what its snapshot shows. Its zero
// value is a whole snapshot, room for every pod, and no history. Losing it costs no more than
// repeated requests.
type Progress struct {
	cluster.Reads
	// Listed is when the node's pods became known, Dated when the deadline did, and Cordoned when
	// the cordon did. After a restart or an outage, all are long after the drain's start.
	Listed, Dated, Cordoned time.Time
	// Requests has the latest about each pod, of this node and of any other that this process drains.
	Requests map[types.UID]Request
	// Draining are those other nodes, whose cordons the snapshot may not show yet.
	Draining map[string]*corev1.Node
	// Stops covers those nodes too.
	Stops Stops
	// Found are the pods that were on the node when it was listed. They are never taken for new arrivals,
	// whatever the API server's clock says of their age.
	Found map[types.UID]bool
	// Returned holds, for each workload, when its pods that arrived during the drain were evicted.
	Returned map[cluster.Workload][]time.Time
	// Outlasted are the pods that have waited to stop last. A DaemonSet's successor to one is not among them.
	Outlasted map[types.UID]bool
	// Ended is when the drain came to have nothing to wait for but Rules.ReleaseDelay.
	Ended time.Time

	// Departed holds the workloads of which a drain that can wait has evicted a pod.
	Departed map[cluster.Workload]Departure

	// Room has the pods that fit on no other node. It means nothing while RoomUnknown is set.
	Room         map[types.UID]room.Problem
	RoomUnknown  bool
	Placeholders Placeholders
	// Eligibility says whether load balancers have another node to send to.
	Eligibility Eligibility
}

// Placeholders is what has become of those that plans have asked for.
type Placeholders struct {
	// Enabled says that this process makes them.
	Enabled bool
	// Pods has each pod's placeholder, and Refusals why one could not be made.
	Pods     map[types.UID]*corev1.Pod
	Refusals map[types.UID]string
}

// isPending reports a pod whose placeholder has no node yet.
func (p Placeholders) isPending(pod *corev1.Pod) bool {
	placeholder := p.Pods[pod.UID]
	return placeholder != nil && placeholder.Spec.NodeName == ""
}

// Departure is a workload's latest eviction, and how many of its pods had a node before it.
type Departure struct {
	At     time.Time
	Placed int32
	// HadSpec says that its Deployment or StatefulSet could be read, so that it has been deleted if it no longer can.
	HadSpec bool
}

// NoteEvicted adds an accepted eviction to Departed, if it calls for a successor.
func (p *Progress) NoteEvicted(step Step, at time.Time) {
	w := cluster.WorkloadOf(step.Pod)
	if step.departure.Placed == 0 || cluster.IsFinished(step.Pod) || cluster.IsDetached(step.Pod) {
		return
	}
	if p.Departed == nil {
		p.Departed = map[cluster.Workload]Departure{}
	}
	step.departure.At = at
	p.Departed[w] = step.departure
}

// AskedToGo reports a pod whose eviction, deletion or detaching is on its way, or has been accepted.
// A detaching that got no verdict counts too, as it is tried again.
func (p Progress) AskedToGo(pod types.UID) bool {
	r := p.Requests[pod]
	return r.Removes() || (r.Action == Replace && r.Result != Denied)
}

// NoteListed notes that the node's pods are known, if that is news.
func (p *Progress) NoteListed(c *cluster.Snapshot, node string, now time.Time) {
	if !p.Listed.IsZero() {
		return
	}
	p.Listed, p.Found = now, map[types.UID]bool{}
	for pod := range c.Residents(node) {
		p.Found[pod.UID] = true
	}
}

// NoteRemoved adds an accepted eviction or deletion to Returned, if the pod came to the cordoned node during the drain.
func (p *Progress) NoteRemoved(pod *corev1.Pod, d Drain, at time.Time) {
	if w := cluster.WorkloadOf(pod); !p.Cordoned.IsZero() && !w.IsBare() && !p.Found[pod.UID] && cluster.CreatedSince(pod, d.Start) {
		p.Returned[w] = append(p.Returned[w], at)
	}
}

// Eligibility says whether load balancers have another node to send to.
type Eligibility int

// The answers.
const (
	OtherNodeEligible Eligibility = iota
	EligibilityUnknown
	LastEligibleNode
)

// Result is how a request has ended, or that it has not.
type Result int

// The results.
const (
	Untried  Result = iota
	Pending         // sent, with no answer yet
	Accepted        // though the snapshot may not show it yet
	Blocked         // by a disruption budget
	Denied          // by admission or authorization
	Failed          // no verdict: an outage, throttling or a conflict
	TimedOut        // no verdict either, and no answer in all the time that it had
	Vanished        // the pod no longer exists
)

// Request is the latest request about one pod.
type Request struct {
	Action Action
	Result Result
	// Error is the API server's own words, or the client's.
	Error string
	// Decided is when it was decided on, Sent when it had its turn, and Answered when it ended.
	Decided, Sent, Answered time.Time
	// PodVersion and BudgetVersion are what it was based on. Budget is the first that selects the pod.
	PodVersion, BudgetVersion string
	Budget                    types.UID

	// These sum up the earlier requests too. FailingSince is when evictions began to fail or be
	// denied, by other than a budget.
	EvictionRefused, MarkDenied bool
	FailingSince                time.Time
}

// Next is the request that follows this one, for a step.
func (r Request) Next(step Step, now time.Time) Request {
	r.Action, r.Result, r.Error = step.Action, Pending, ""
	r.Decided, r.Sent, r.Answered = now, time.Time{}, time.Time{}
	r.PodVersion, r.BudgetVersion, r.Budget = step.Pod.ResourceVersion, VersionOf(step.Budgets), ""
	if len(step.Budgets) > 0 {
		r.Budget = step.Budgets[0].UID
	}
	return r
}

// Ended is the request with its result.
func (r Request) Ended(result Result, message string, now time.Time) Request {
	r.Result, r.Error, r.Answered = result, message, now
	if r.Action == Evict && (result == Blocked || result == Denied) {
		r.EvictionRefused = true
	}
	if r.Marks() {
		r.MarkDenied = result == Denied || (r.MarkDenied && result != Accepted)
	}
	if r.Action == Evict && r.Unsuccessful() {
		r.FailingSince = Earliest(r.FailingSince, r.Decided)
	} else {
		r.FailingSince = time.Time{}
	}
	return r
}

// Marks reports a request that changes a pod's mark.
func (r Request) Marks() bool { return r.Action == Keep || r.Action == Replace }

// Unsuccessful reports a request that something other than a budget stood in the way of.
func (r Request) Unsuccessful() bool { return r.Result == Denied || r.hasNoVerdict() }

func (r Request) hasNoVerdict() bool { return r.Result == Failed || r.Result == TimedOut }

// Removes reports a pod that is on its way out, though the snapshot may not show it yet.
func (r Request) Removes() bool {
	return (r.Action == Evict || r.Action == Delete) && (r.Result == Pending || r.Result == Accepted || r.Result == Vanished)
}

// WasRemoved reports a pod whose eviction or deletion has been accepted.
func (r Request) WasRemoved() bool { return r.Removes() && r.Result != Pending }

// VersionOf changes whenever one of the budgets does.
func VersionOf(budgets []*policyv1.PodDisruptionBudget) string {
	versions := make([]string, len(budgets))
	for i, b := range budgets {
		versions[i] = b.ResourceVersion
	}
	return strings.Join(versions, ",")
}
