// Package room says whether pods would fit on other nodes, by the scheduler's main filters.
// It makes no request.
//
// A [Map] holds what each node offers and which pods take it. [Map.Survey] tries out the moves of
// all draining nodes at once, and names the pods that have nowhere to go. The controller keeps one
// Map current from its watches, an agent reads a [Sketch] when it needs one, and the command line
// fills one from its lists.
package room

import (
	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/lastcall/lastcall/drainer/cluster"
)

// GivesWay reports a pod that any ordinary pod preempts. Most such pods only keep room free.
func GivesWay(pod *corev1.Pod) bool { return priorityOf(pod) < 0 }

// isReservation reports a placeholder, whose room a survey is told of in its Question.
func isReservation(pod *corev1.Pod) bool { return cluster.IsPlaceholder(pod) && GivesWay(pod) }

// canPreempt reports a pod to which the pods that give way leave their room.
func canPreempt(pod *corev1.Pod) bool {
	return !GivesWay(pod) && ptr.Deref(pod.Spec.PreemptionPolicy, "") != corev1.PreemptNever
}

// Selects reports whether a node has the labels that the pod's node selector and node affinity ask for.
func Selects(pod *corev1.Pod, node *corev1.Node) bool { return selectorOf(pod)(node) }

// selectorOf is Selects for many nodes.
func selectorOf(pod *corev1.Pod) func(*corev1.Node) bool {
	required := nodeaffinity.GetRequiredNodeAffinity(pod)
	return func(node *corev1.Node) bool {
		matches, _ := required.Match(node) // an affinity that cannot be parsed matches nothing
		return matches
	}
}

// Tolerates reports whether none of the node's taints keeps the pod off it.
func Tolerates(pod *corev1.Pod, taints []corev1.Taint) bool {
	binding := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	_, repelled := scheduling.FindMatchingUntoleratedTaint(klog.Logger{}, taints, pod.Spec.Tolerations, binding, true)
	return !repelled
}
