// Package v1alpha1 holds the custom resources of the group lastcall.io.
// They are a stored format: later releases must read them.
package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The names under which Terminations are served.
const (
	APIVersion       = "lastcall.io/v1alpha1"
	TerminationKind  = "Termination"
	TerminationsPath = "/apis/" + APIVersion + "/terminations"
)

// Termination is the account of one drain of one node. It outlives the Node, and no drain depends on it.
type Termination struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   TerminationSpec   `json:"spec"`
	Status TerminationStatus `json:"status,omitzero"`
}

// TerminationList is what the API server lists, and what kubectl exports.
type TerminationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Termination `json:"items"`
}

// TerminationSpec is what was announced, and for which machine.
type TerminationSpec struct {
	Node    string    `json:"node"`
	NodeUID types.UID `json:"nodeUID,omitempty"`
	// BootID is the node's when the drain began. Another one means that the machine has been off.
	BootID  string  `json:"bootID,omitempty"`
	Machine Machine `json:"machine,omitzero"`
	Notice  Notice  `json:"notice"`
}

// Machine is what the node ran on. A field is empty if neither the Node nor the notice says.
type Machine struct {
	Pool     string `json:"pool,omitempty"`
	Zone     string `json:"zone,omitempty"`
	Type     string `json:"type,omitempty"`
	Instance string `json:"instance,omitempty"`
}

// Notice is the notice that the drain ran by.
type Notice struct {
	// Kind is one of the providers' kinds, "drill", "manual", or "eviction" for another tool's drain.
	Kind   string `json:"kind"`
	ID     string `json:"id,omitempty"`
	Detail string `json:"detail,omitempty"`
	// Time is when it was given, if the cloud says, or else when it was first seen.
	Time     time.Time `json:"time,omitzero"`
	Deadline time.Time `json:"deadline,omitzero"`
}

// TerminationStatus is what happened.
type TerminationStatus struct {
	// Phase is the latest of Phases.
	Phase  string  `json:"phase,omitempty"`
	Phases []Phase `json:"phases,omitempty"`
	// Drainer names the process that last wrote this.
	Drainer string `json:"drainer,omitempty"`
	// WaitingFor says what a drain that is under way waits for, and why. Blocked is set once that has lasted --max-wait.
	WaitingFor string `json:"waitingFor,omitempty"`
	Blocked    bool   `json:"blocked,omitempty"`
	// Observed is the time as of which this was written. What was still going on is counted up to then.
	Observed time.Time `json:"observed,omitzero"`
	// Gaps lie between one drainer's last write and the next one's start. What happened in them
	// was worked out afterwards, from the pods' own timestamps.
	Gaps []Period `json:"gaps,omitempty"`
	// Closed is when nothing more was left to follow.
	Closed time.Time `json:"closed,omitzero"`

	Harm Harm `json:"harm"`
	// Workloads has each workload that had a pod to move, the worst harmed first.
	Workloads []Workload `json:"workloads,omitempty"`
	Pods      []Pod      `json:"pods,omitempty"`
	// OmittedWorkloads and OmittedPods count those that did not fit into the object. Harm includes them.
	OmittedWorkloads int `json:"omittedWorkloads,omitempty"`
	OmittedPods      int `json:"omittedPods,omitempty"`
}

// Phase is the node's arrival in one of the record's phases, or in "gone" once its machine is.
type Phase struct {
	Name string    `json:"name"`
	Time time.Time `json:"time"`
	// Estimated is set on "gone" unless the cloud gave the time.
	Estimated bool `json:"estimated,omitempty"`
}

// The phases that no record holds.
const (
	// PhaseGone is that of a node whose machine has been switched off, rebooted or deleted.
	PhaseGone = "gone"
	// PhaseAbandoned is that of a node which another tool has stopped draining, and left cordoned with pods on it.
	PhaseAbandoned = "abandoned"
)

// Harm is the sum of what a drain let through.
type Harm struct {
	// Summary is one line for kubectl get, such as "shop/api down 12s; 1 pod killed". It is "none" if there was none.
	Summary            string  `json:"summary,omitempty"`
	OutageSeconds      float64 `json:"outageSeconds"`
	LostReplicaSeconds float64 `json:"lostReplicaSeconds"`
	PodsKilled         int     `json:"podsKilled"`
	PodsDied           int     `json:"podsDied"`
	BudgetsBypassed    int     `json:"budgetsBypassed"`
}

// Workload is what one workload suffered. Where drains overlap, each second is counted in only
// one Termination, so that sums over several are right.
type Workload struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	// APIVersion and UID are set where they are known, so that an Event can name the workload.
	APIVersion string    `json:"apiVersion,omitempty"`
	UID        types.UID `json:"uid,omitempty"`
	Replicas   int32     `json:"replicas"`
	// OutageSeconds is the time with no Ready pod, and Outages are those periods.
	OutageSeconds float64  `json:"outageSeconds,omitempty"`
	Outages       []Period `json:"outages,omitempty"`
	// LostReplicaSeconds is the missing Ready replicas, summed over time.
	LostReplicaSeconds float64 `json:"lostReplicaSeconds,omitempty"`
	// Recovered is when it last had all its replicas back. It is zero while it has not.
	Recovered time.Time `json:"recovered,omitzero"`
}

// Period is a stretch of time. End is zero while it lasts.
type Period struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end,omitzero"`
}

// Pod is one pod's timeline. A time is zero until its event happens.
type Pod struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid,omitempty"`
	// Workload is a kind and a name, such as Deployment/api. It is empty for a bare pod.
	Workload string `json:"workload,omitempty"`
	// Outcome is how it was asked to leave: evicted, bypassed, removed, left or remains.
	Outcome string `json:"outcome"`
	Fate    Fate   `json:"fate,omitempty"`
	// Waited is the last rule that held the pod, and Detail the last word on it.
	Waited string `json:"waited,omitempty"`
	Detail string `json:"detail,omitempty"`
	Budget string `json:"budget,omitempty"`
	// GraceSeconds is what the pod got, and OwnGraceSeconds what it asks for.
	GraceSeconds    int64 `json:"graceSeconds,omitempty"`
	OwnGraceSeconds int64 `json:"ownGraceSeconds"`
	// Ready says that it was still serving at the time Observed.
	Ready bool `json:"ready,omitempty"`
	// Missing is the time for which its leaving left its workload a Ready replica short.
	Missing Period `json:"missing,omitzero"`

	Detached time.Time `json:"detached,omitzero"`
	// ServingBefore is how many of its workload's pods served when it was detached, if that was fewer than wanted.
	ServingBefore int `json:"servingBefore,omitempty"`
	// Replaced is when the pod that took its place became Ready.
	Replaced time.Time `json:"replaced,omitzero"`
	Asked    time.Time `json:"asked,omitzero"`
	// Withdrawn is when it was seen terminating, which is what takes it out of EndpointSlices.
	Withdrawn time.Time `json:"withdrawn,omitzero"`
	// Gone is when its containers ended.
	Gone time.Time `json:"gone,omitzero"`
}

// Fate is how a pod's containers ended. It is empty while they run.
type Fate string

// The fates.
const (
	Stopped Fate = "stopped" // within its grace period
	Killed  Fate = "killed"  // at the end of its grace period
	Died    Fate = "died"    // with the machine
	Unknown Fate = "unknown" // it was gone before anyone had seen how
)
