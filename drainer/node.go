package drainer

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Taint marks a node that Lastcall is draining. It is how the drains of other nodes
// know not to count on its pods.
const Taint = "lastcall.io/draining"

// otherDrainers are the taints by which other tools say that they
// are emptying a node.
var otherDrainers = []string{
	"ToBeDeletedByClusterAutoscaler",
	"karpenter.sh/disrupted",
	"aws-node-termination-handler/spot-itn",
	"aws-node-termination-handler/asg-lifecycle-termination",
	"aws-node-termination-handler/scheduled-maintenance",
	"cloud.google.com/impending-node-termination",
	"remediator.kubernetes.azure.com/unschedulable",
}

func drainedByUs(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == Taint })
}

// DrainedByOthers reports that another tool has tainted the node in order to empty it.
func DrainedByOthers(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return slices.Contains(otherDrainers, t.Key) })
}

// shuttingDown reads kubelet's own word, which is only in the condition's message.
func shuttingDown(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && strings.Contains(c.Message, "node is shutting down")
	})
}
