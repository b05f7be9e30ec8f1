package audit

import (
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/lastcall/lastcall/drainer"
)

// templates does for files what controllers, autoscalers and admission do in a cluster.
type templates struct {
	// priorities are by class. That of "" is the global default.
	priorities map[string]int32
	// floors are the autoscalers' minReplicas.
	floors map[drainer.Workload]int32
}

func newTemplates(objects []runtime.Object) templates {
	t := templates{
		priorities: map[string]int32{"system-cluster-critical": criticalPriority, "system-node-critical": criticalPriority + 1000},
		floors:     map[drainer.Workload]int32{},
	}
	for _, object := range objects {
		switch o := object.(type) {
		case *schedulingv1.PriorityClass:
			t.priorities[o.Name] = o.Value
			if o.GlobalDefault {
				t.priorities[""] = o.Value
			}
		case *autoscalingv1.HorizontalPodAutoscaler:
			target := drainer.Workload{Namespace: o.Namespace, Kind: o.Spec.ScaleTargetRef.Kind, Name: o.Spec.ScaleTargetRef.Name}
			t.floors[target] = max(ptr.Deref(o.Spec.MinReplicas, 1), 1)
		}
	}
	return t
}

// admit fills in a pod's priority, if its class is known.
func (t templates) admit(pod *corev1.Pod) *corev1.Pod {
	priority, known := t.priorities[pod.Spec.PriorityClassName]
	if pod.Spec.Priority != nil || !known {
		return pod
	}
	admitted := *pod
	admitted.Spec.Priority = &priority
	return &admitted
}

// podOf returns a pod as a controller would make it, and the fewest that it keeps. The pod
// is nil for other kinds, and for a Deployment's ReplicaSet or a CronJob's Job.
func (t templates) podOf(object runtime.Object) (*corev1.Pod, int) {
	var kind string
	var template *corev1.PodTemplateSpec
	var replicas *int32
	switch o := object.(type) {
	case *appsv1.Deployment:
		kind, template, replicas = "Deployment", &o.Spec.Template, o.Spec.Replicas
	case *appsv1.StatefulSet:
		kind, template, replicas = "StatefulSet", &o.Spec.Template, o.Spec.Replicas
	case *appsv1.ReplicaSet:
		kind, template, replicas = "ReplicaSet", &o.Spec.Template, o.Spec.Replicas
	case *corev1.ReplicationController:
		kind, template, replicas = "ReplicationController", o.Spec.Template, o.Spec.Replicas
	case *appsv1.DaemonSet:
		kind, template = "DaemonSet", &o.Spec.Template
	case *batchv1.Job:
		kind, template = "Job", &o.Spec.Template
	case *batchv1.CronJob:
		kind, template = "CronJob", &o.Spec.JobTemplate.Spec.Template
	}
	owner, ok := object.(metav1.Object)
	if !ok || template == nil || helmHook(owner) {
		return nil, 0
	}
	if above := metav1.GetControllerOfNoCopy(owner); above != nil && (above.Kind == "Deployment" || above.Kind == "CronJob") {
		return nil, 0
	}

	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name = owner.GetNamespace(), owner.GetName()
	pod.Labels = map[string]string{}
	maps.Copy(pod.Labels, template.Labels)
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Name: pod.Name, Controller: new(true)}}
	if kind == "Deployment" {
		pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "hash"
		pod.OwnerReferences[0].Kind, pod.OwnerReferences[0].Name = "ReplicaSet", pod.Name+"-hash"
	}
	count := ptr.Deref(replicas, 1)
	// An autoscaler leaves alone a workload that is scaled to zero.
	if floor, scaled := t.floors[drainer.WorkloadOf(pod)]; scaled && count > 0 {
		count = floor
	}
	return t.admit(pod), int(count)
}

// helmHook reports a chart's test or install step, which runs for moments.
func helmHook(object metav1.Object) bool { return object.GetAnnotations()["helm.sh/hook"] != "" }
