package audit

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/lastcall/lastcall/drainer"
	"github.com/lastcall/lastcall/providers/aws/ec2"
)

// Deadline is the time from a notice until the machine goes.
type Deadline struct {
	Seconds Seconds `json:"seconds"`
	From    string  `json:"from"`
	// Assumed means that nothing says which cloud it is.
	Assumed bool `json:"assumed,omitempty"`
	// OnDemand means that the node's labels say that it is never preempted.
	OnDemand bool `json:"onDemand,omitempty"`
}

// assumed is the longest of the clouds' notices, so that what it finds holds on all of them.
var assumed = Deadline{Seconds: seconds(ec2.SpotPeriod), From: "assumed: AWS's notice; Google Cloud and Azure give 30s", Assumed: true}

var onDemandLabels = map[string]string{
	"karpenter.sh/capacity-type":            "on-demand",
	"eks.amazonaws.com/capacityType":        "ON_DEMAND",
	"cloud.google.com/gke-provisioning":     "standard",
	"kubernetes.azure.com/scalesetpriority": "regular",
}

// deadlineOf takes nil for a pod that is on no known node.
func (a *audit) deadlineOf(node *corev1.Node) Deadline {
	if a.Deadline > 0 {
		return Deadline{Seconds: seconds(a.Deadline), From: "--deadline"}
	}
	if node == nil {
		return assumed
	}
	scheme, _, _ := strings.Cut(node.Spec.ProviderID, "://")
	notice, known := a.Notices[scheme]
	if !known {
		return assumed
	}
	deadline := Deadline{Seconds: seconds(notice), From: "the preemption notice on " + scheme}
	for key, value := range onDemandLabels {
		deadline.OnDemand = deadline.OnDemand || node.Labels[key] == value
	}
	return deadline
}

// granted is the grace that a drain gives a pod which nothing holds.
func (a *audit) granted(pod *corev1.Pod, d Deadline) Seconds {
	if d.OnDemand || drainer.BelongsToNode(pod) {
		return ownGrace(pod)
	}
	return seconds(a.Rules.Grace(pod, drainer.Drain{Start: a.Now, Deadline: a.Now.Add(d.Seconds.Duration())}, a.Now))
}

// defaultGrace is what the API server fills in, so it says nothing of what a pod needs.
const defaultGrace Seconds = corev1.DefaultTerminationGracePeriodSeconds

func ownGrace(pod *corev1.Pod) Seconds { return seconds(drainer.OwnGrace(pod)) }
