package cluster

import (
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// IsSurplus reports a pod whose ordinal its StatefulSet no longer wants. The set may be nil.
// Such a pod can stay for long, as an OrderedReady set removes it only once the others are Ready.
func IsSurplus(pod *corev1.Pod, set *appsv1.StatefulSet) bool {
	if set == nil {
		return false
	}
	ordinal, err := strconv.Atoi(strings.TrimPrefix(pod.Name, set.Name+"-"))
	if set.Spec.Ordinals != nil {
		ordinal -= int(set.Spec.Ordinals.Start)
	}
	return err == nil && (ordinal < 0 || ordinal >= int(Replicas(set.Spec.Replicas)))
}

// IsOrphanOfStatefulSet reports a pod whose StatefulSet was deleted with --cascade=orphan. That is the
// usual way to change a field that cannot be updated, and the set that is made next adopts the pod.
func IsOrphanOfStatefulSet(pod *corev1.Pod) bool {
	return pod.Labels[appsv1.StatefulSetPodNameLabel] == pod.Name && WorkloadOf(pod).IsBare()
}
