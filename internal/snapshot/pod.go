package snapshot

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// ReadySince is when a pod last became Ready, to the second, if it is Ready now.
func ReadySince(pod *corev1.Pod) (since time.Time, ready bool) {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue {
			return c.LastTransitionTime.UTC(), true
		}
	}
	return time.Time{}, false
}
