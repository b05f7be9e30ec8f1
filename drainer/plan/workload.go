package plan

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/lastcall/lastcall/drainer/cluster"
)

// workload is where one workload's pods stand, as seen from the node being planned.
type workload struct {
	deployment  *appsv1.Deployment
	statefulSet *appsv1.StatefulSet
	// hasSiblings is false for bare pods and a Job's, which do not stand in for each other.
	hasSiblings bool
	// all are its pods that have not finished, and elsewhere those of them that are not on this node.
	all, elsewhere []*corev1.Pod

	// servesElsewhere says that it has an available pod on a node that is staying, and
	// servesOnCordoned that it has one on a node that is only cordoned.
	servesElsewhere, servesOnCordoned bool
	// minReady is its minReadySeconds, and availableAt when the next of its Ready pods has been Ready for that long.
	minReady    time.Duration
	availableAt time.Time
	// Of its serving pods on nodes that Lastcall drains, first has the best claim to stay, and
	// firstHere the best on this node. shared says that some are on other nodes.
	first, firstHere *corev1.Pod
	shared           bool
	// successorAsked says that one of its pods has just been asked to go, and hasSuccessor that
	// one, Ready or not, is bound for no draining node.
	successorAsked, hasSuccessor bool
	// evicting says that this plan evicts one of its pods.
	evicting bool
	// unscheduled is the newest pod of it that the scheduler cannot place.
	unscheduled *corev1.Pod
	// needed is worked out by neededForCapacity.
	needed map[*corev1.Pod]bool
}

func (p *planner) workload(pod *corev1.Pod) *workload {
	key := cluster.WorkloadOf(pod)
	if w := p.workloads[key]; w != nil {
		return w
	}
	w := &workload{
		deployment: p.Cluster.DeploymentFor(pod, p.podsHere[key]...), statefulSet: p.Cluster.StatefulSet(key),
		hasSiblings: key.HasSiblings(), all: slices.Clone(p.podsHere[key]),
	}
	p.workloads[key] = w
	if !w.hasSiblings {
		return w
	}
	if w.deployment != nil {
		w.minReady = time.Duration(w.deployment.Spec.MinReadySeconds) * time.Second
	} else if w.statefulSet != nil {
		w.minReady = time.Duration(w.statefulSet.Spec.MinReadySeconds) * time.Second
	}
	for _, member := range w.all {
		if p.isServing(member) {
			w.firstHere = p.firstInLine(w.firstHere, member)
		}
	}
	w.first = w.firstHere
	for member := range p.Cluster.Members(key) {
		// This node's pods come from its own watch, which may be ahead or behind.
		if member.Spec.NodeName != p.Node.Name {
			p.addSibling(w, member)
		}
	}
	w.elsewhere = w.all[len(p.podsHere[key]):]
	for _, member := range w.all {
		if w.minReady > 0 && p.isServing(member) && !p.isAvailable(w, member) {
			w.availableAt = Earliest(w.availableAt, w.availableFrom(member))
		}
	}
	w.successorAsked = slices.ContainsFunc(w.all, p.callsForSuccessor)
	return w
}

func (p *planner) addSibling(w *workload, pod *corev1.Pod) {
	w.all = append(w.all, pod)
	state := p.stateOfNode(pod)
	w.hasSuccessor = w.hasSuccessor || (state == cluster.NodeStays && !cluster.IsTerminating(pod))
	switch {
	case cluster.IsUnschedulable(pod):
		if w.unscheduled == nil || isNewer(pod, w.unscheduled) {
			w.unscheduled = pod
		}
	case !p.isServing(pod):
	case state == cluster.NodeDrainedByLastcall:
		w.first, w.shared = p.firstInLine(w.first, pod), true
	case !p.isAvailable(w, pod):
	case state == cluster.NodeStays:
		w.servesElsewhere = true
	case state == cluster.NodeCordoned:
		w.servesOnCordoned = true
	}
}

// availableFrom is when a Ready pod has been so for its workload's minReadySeconds, as a rollout asks.
func (w *workload) availableFrom(pod *corev1.Pod) time.Time {
	return cluster.ReadySince(pod).Add(w.minReady)
}

func (p *planner) isAvailable(w *workload, pod *corev1.Pod) bool {
	return p.isServing(pod) && (w.minReady == 0 || !p.Now.Before(w.availableFrom(pod)))
}

func (p *planner) nodeOf(pod *corev1.Pod) *corev1.Node {
	name := pod.Spec.NodeName
	if name == p.Node.Name {
		return p.Node
	}
	return cmp.Or(p.Progress.Draining[name], p.Cluster.Node(name))
}

func (p *planner) stateOfNode(pod *corev1.Pod) cluster.NodeState {
	state := cluster.StateOf(p.nodeOf(pod))
	// This process drains these nodes, even if they could not be written.
	ours := pod.Spec.NodeName == p.Node.Name || p.Progress.Draining[pod.Spec.NodeName] != nil
	if ours && state != cluster.NodeFailed {
		return cluster.NodeDrainedByLastcall
	}
	return state
}

// heldBonus is how much sooner the node of a pod that its budget holds may go, and that pod
// still be the one that stays.
const heldBonus = time.Minute

// staysLonger orders a workload's pods on draining nodes. It reads only what every agent sees,
// so that all pick the same pod: the one whose node has the most time or, of those with about
// as much, one that its budget holds anyway.
func (p *planner) staysLonger(a, b *corev1.Pod) bool { return p.compareStays(a, b) < 0 }

func (p *planner) compareStays(a, b *corev1.Pod) int {
	return cmp.Or(p.claimToStay(b).Compare(p.claimToStay(a)), cmp.Compare(a.UID, b.UID))
}

func (p *planner) claimToStay(pod *corev1.Pod) time.Time {
	until, known := p.staysUntil[pod]
	if known {
		return until
	}
	closed := func(budget *policyv1.PodDisruptionBudget) bool { return budget.Status.DisruptionsAllowed <= 0 }
	until = cluster.DeadlineOf(p.nodeOf(pod))
	if slices.ContainsFunc(p.Cluster.Budgets(pod), closed) {
		until = until.Add(heldBonus)
	}
	p.staysUntil[pod] = until
	return until
}

// roomBonus is how much sooner the node of a pod that waits for a machine may go, and that pod still be the one that
// keeps its workload serving. A sibling that has room can then move at once. With a wider gap, the machine is the better hope.
const roomBonus = 30 * time.Second

// firstInLine is staysLonger, but for a pod whose placeholder cannot be placed. Only the controller that drains
// that pod knows of this, and keeps it. So another drainer can only end up keeping a second pod.
func (p *planner) firstInLine(best, pod *corev1.Pod) *corev1.Pod {
	claim := func(pod *corev1.Pod) time.Time {
		if placeholder := p.Progress.Placeholders.Pods[pod.UID]; placeholder != nil && cluster.IsUnschedulable(placeholder) {
			return p.claimToStay(pod).Add(roomBonus)
		}
		return p.claimToStay(pod)
	}
	if best == nil || cmp.Or(claim(best).Compare(claim(pod)), cmp.Compare(pod.UID, best.UID)) < 0 {
		return pod
	}
	return best
}

// onlyOnDrainingNodes reports a workload that serves, but from no node that is staying.
func (w *workload) onlyOnDrainingNodes() bool { return w.first != nil && !w.servesElsewhere }

// isOnlyReplica reports a pod that can have no sibling until it is replaced.
func (p *planner) isOnlyReplica(pod *corev1.Pod) bool {
	switch w := p.workload(pod); {
	case w.deployment != nil:
		return cluster.Replicas(w.deployment.Spec.Replicas) <= 1 || p.isTiedToSiblings(pod)
	case w.statefulSet != nil:
		return cluster.Replicas(w.statefulSet.Spec.Replicas) <= 1
	default:
		// The mark remembers that it had siblings, between one's deletion and its replacement's creation.
		return len(w.all) == 1 && !cluster.IsMarked(pod)
	}
}

// isTiedToSiblings reports a Deployment's pod that shares a volume with its siblings on this node. None of
// them can start elsewhere until all have left.
func (p *planner) isTiedToSiblings(pod *corev1.Pod) bool {
	return !p.Progress.Partial && p.Cluster.ExclusiveVolume(pod) != "" && !slices.ContainsFunc(p.workload(pod).elsewhere, cluster.IsReady)
}

// waitsForScheduler reports a pod that stays for a sibling which the scheduler cannot place.
func (p *planner) waitsForScheduler(pod *corev1.Pod) bool {
	return p.workload(pod).unscheduled != nil && (cluster.IsMarked(pod) || p.mustStay(pod))
}

func isNewer(a, b *corev1.Pod) bool {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(b.Name, a.Name)) > 0
}
