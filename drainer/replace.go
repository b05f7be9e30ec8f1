package drainer

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// OptOut is the annotation that, set to "false" on a pod or its namespace, keeps the pod
// from being replaced first.
const OptOut = "lastcall.io/replace-first"

// These obstacles pass, so they are looked for last and are worth outwaiting.
const (
	rollingOut = "its Deployment is rolling out"
	uncordoned = "the node is not cordoned yet"
)

// Obstacle says why a second copy of the pod must not be started beside it. It is empty
// if nothing speaks against that.
func (c *Cluster) Obstacle(pod *corev1.Pod) string {
	deployment := c.deployments[WorkloadOf(pod)]
	namespace := c.namespaces[pod.Namespace]
	switch {
	case deployment == nil && markOf(pod).detached():
		return "its Deployment is gone"
	case deployment == nil:
		return "it is not a Deployment's pod"
	case pod.Annotations[OptOut] == "false":
		return "the pod opts out with " + OptOut
	case namespace != nil && namespace.Annotations[OptOut] == "false":
		return "its namespace opts out with " + OptOut
	case deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType:
		return "its Deployment's strategy is Recreate"
	case !allowsSurge(deployment):
		return "its Deployment has maxSurge: 0"
	case deployment.Spec.Paused:
		return "its Deployment is paused"
	case goingAway(deployment):
		return "its Deployment is going away"
	}
	for _, volume := range pod.Spec.Volumes {
		if c.exclusive(pod.Namespace, volume) {
			return "volume " + volume.Name + " cannot be used from two nodes"
		}
	}
	if selector := c.selectedByHash(pod); selector != "" {
		return selector + " selects it by " + hashLabel
	}
	if deployment.Status.ObservedGeneration < deployment.Generation || deployment.Status.Replicas > deployment.Status.UpdatedReplicas {
		return rollingOut
	}
	return ""
}

// obstacle adds what stands in the way in this drain.
func (p *planner) obstacle(pod *corev1.Pod) string {
	switch {
	case !p.ReplaceFirst:
		return "replacing first is turned off"
	case !ready(pod):
		return "it is not Ready"
	case DrainedByOthers(p.node):
		return "another tool is draining the node"
	case p.partial:
		return "the cluster could not be read in full"
	case p.cluster.attemptOn(pod.UID).unmarkable:
		return "the API server refused to detach it"
	}
	obstacle := cmp.Or(p.cluster.Obstacle(pod), p.refusal(pod))
	if obstacle == "" && !p.node.Spec.Unschedulable {
		return uncordoned
	}
	return obstacle
}

// awaitReplacement holds a detached pod while its Deployment is short of Ready pods. The
// budget is no guide here, since it may already allow the eviction.
func (p *planner) awaitReplacement(pod *corev1.Pod, giveUp time.Time) (Step, bool) {
	deployment := p.cluster.deployments[WorkloadOf(pod)]
	if m := markOf(pod); !m.detached() || !ready(pod) || deployment == nil || p.replaced(pod, deployment, ready) {
		return Step{}, false
	}
	return Step{Action: Wait, Reason: Replacing, Detail: "its replacement is not Ready yet" + p.workload(pod).stuck, Until: giveUp}, true
}

// replaced reports that a Deployment has enough pods that count, without this detached one.
// Each replacement frees one detached pod, in an order that all nodes share.
func (p *planner) replaced(pod *corev1.Pod, deployment *appsv1.Deployment, counts func(*corev1.Pod) bool) bool {
	w := p.workload(pod)
	missing := int(replicas(deployment))
	for _, other := range w.all {
		// A Deployment's pod lacks the hash only while it is detached.
		_, owned := other.Labels[hashLabel]
		if counts(other) && !p.cluster.attemptOn(other.UID).removing() && (owned || other.UID < pod.UID) {
			missing--
		}
	}
	return missing <= 0
}

// goingAway reports a Deployment that will start no pod. It may be gone already.
func goingAway(d *appsv1.Deployment) bool {
	return d == nil || d.DeletionTimestamp != nil || replicas(d) == 0
}

func replicas(d *appsv1.Deployment) int32 {
	if d.Spec.Replicas == nil {
		return 1
	}
	return *d.Spec.Replicas
}

func allowsSurge(d *appsv1.Deployment) bool {
	update := d.Spec.Strategy.RollingUpdate
	if update == nil || update.MaxSurge == nil {
		return true
	}
	surge, err := intstr.GetScaledValueFromIntOrPercent(update.MaxSurge, 100, true)
	return err == nil && surge > 0
}

// exclusive takes a claim that it cannot find for exclusive.
func (c *Cluster) exclusive(namespace string, v corev1.Volume) bool {
	if v.PersistentVolumeClaim == nil {
		return inlineDisk(v)
	}
	claim := c.claims[types.NamespacedName{Namespace: namespace, Name: v.PersistentVolumeClaim.ClaimName}]
	return claim == nil || (!slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteMany) && !slices.Contains(claim.Spec.AccessModes, corev1.ReadOnlyMany))
}

func inlineDisk(v corev1.Volume) bool {
	return v.AWSElasticBlockStore != nil || v.GCEPersistentDisk != nil || v.AzureDisk != nil || v.Cinder != nil ||
		v.ISCSI != nil || v.FC != nil || v.RBD != nil || v.VsphereVolume != nil || v.PortworxVolume != nil
}
