package cluster

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
)

// The watches keep only what the planner reads. A rule that reads more must add it here.

// TrimPod drops what no plan reads.
func TrimPod(pod *corev1.Pod) {
	maps.DeleteFunc(pod.Annotations, func(key, _ string) bool {
		read := []string{MarkAnnotation, NoticeKindAnnotation, NoticeDeadlineAnnotation, DoNotDisrupt, SafeToEvict, corev1.MirrorPodAnnotationKey}
		return !slices.Contains(read, key) && !slices.Contains(ChoiceAnnotations, key)
	})
	var volumes []corev1.Volume
	for _, v := range pod.Spec.Volumes {
		if v.PersistentVolumeClaim != nil || v.Ephemeral != nil || isInlineDisk(v) {
			volumes = append(volumes, v)
		}
	}
	var conditions []corev1.PodCondition
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady || c.Type == corev1.DisruptionTarget || (c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse) {
			conditions = append(conditions, c)
		}
	}
	pod.Spec = corev1.PodSpec{
		NodeName:                      pod.Spec.NodeName,
		PriorityClassName:             pod.Spec.PriorityClassName,
		TerminationGracePeriodSeconds: pod.Spec.TerminationGracePeriodSeconds,
		Volumes:                       volumes,
		RestartPolicy:                 pod.Spec.RestartPolicy,
		Affinity:                      trimAffinity(pod),
		TopologySpreadConstraints:     pod.Spec.TopologySpreadConstraints,
		ResourceClaims:                pod.Spec.ResourceClaims,
	}
	pod.Status = corev1.PodStatus{Phase: pod.Status.Phase, StartTime: pod.Status.StartTime, Conditions: conditions, ContainerStatuses: trimEnding(pod)}
}

func trimAffinity(pod *corev1.Pod) *corev1.Affinity {
	terms := RequiredAntiAffinity(pod)
	if len(terms) == 0 {
		return nil
	}
	return &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
}

// TrimNode drops what no plan reads.
func TrimNode(node *corev1.Node) {
	deadline := node.Annotations[DeadlineAnnotation]
	node.Labels, node.Annotations = nil, nil
	if deadline != "" {
		node.Annotations = map[string]string{DeadlineAnnotation: deadline}
	}
	conditions := []corev1.NodeCondition{ReadyCondition(node)}
	for _, kind := range DrainConditions {
		if othersCondition(node, kind) {
			conditions = append(conditions, NodeCondition(node, kind))
		}
	}
	node.Status = corev1.NodeStatus{Conditions: conditions}
}

// TrimStatefulSet drops what no plan reads.
func TrimStatefulSet(s *appsv1.StatefulSet) {
	s.Labels, s.Annotations, s.Status = nil, nil, appsv1.StatefulSetStatus{}
	s.Spec = appsv1.StatefulSetSpec{Replicas: s.Spec.Replicas, Selector: s.Spec.Selector, MinReadySeconds: s.Spec.MinReadySeconds, Ordinals: s.Spec.Ordinals}
}

// TrimDeployment drops what no plan reads.
func TrimDeployment(d *appsv1.Deployment) {
	d.Labels, d.Annotations, d.Spec.Template = nil, nil, corev1.PodTemplateSpec{}
}

// TrimService drops what no plan reads.
func TrimService(s *corev1.Service) {
	s.Labels, s.Annotations, s.Status = nil, nil, corev1.ServiceStatus{}
	s.Spec = corev1.ServiceSpec{Type: s.Spec.Type, Selector: s.Spec.Selector, ExternalTrafficPolicy: s.Spec.ExternalTrafficPolicy}
}

// TrimPolicy drops what no plan reads.
func TrimPolicy(p *networkingv1.NetworkPolicy) {
	p.Labels, p.Annotations = nil, nil
	if !usesAnyHash(p) {
		p.Spec = networkingv1.NetworkPolicySpec{}
	}
}
