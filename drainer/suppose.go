package drainer

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These let a caller plan ahead, by telling a snapshot what a Drainer would have learnt.

// SupposeRefused notes that a disruption budget refused a step's eviction. Only a refusal
// leads a plan to bypass a budget.
func (c *Cluster) SupposeRefused(step Step, now time.Time) {
	a := c.attempt(step, now)
	a.result, a.retry = blocked, now.Add(probeEvery)
}

// SupposeMarked returns a copy of the pod as a Keep or Replace step would leave it.
func (s Step) SupposeMarked(now time.Time) *corev1.Pod {
	pod := s.Pod.DeepCopy()
	labels, text := marking(s, now)
	for key, value := range labels {
		if delete(pod.Labels, key); value != nil {
			metav1.SetMetaDataLabel(&pod.ObjectMeta, key, *value)
		}
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, MarkAnnotation, text)
	return pod
}
