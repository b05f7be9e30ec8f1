package room

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/lastcall/lastcall/drainer/cluster"
)

// mover is a pod that needs a place, for itself or for its successor.
type mover struct {
	*tenant
	*neighbours
	workload cluster.Workload
	turn     turn
	// drain and deadline are those of its node.
	drain    Drain
	deadline time.Time
	// volumes are the node affinities of its volumes.
	volumes []*corev1.NodeSelector
	// reserved is where its placeholder is.
	reserved *host
}

// turn says when a mover is placed.
type turn int

const (
	// committed is a successor that exists or is certain to, and takes room whatever a survey says.
	committed turn = iota
	// unwaiting is a pod that is replaced first or does not wait for room, so that its successor will too.
	unwaiting
	patient
	// inTheWay is a detached pod that may be what keeps its replacement from being placed.
	inTheWay
	// yielding is a pod that gives way, and so gets only the room that the others leave.
	yielding
)

// compareMovers gives the order in which all processes place the pods. Small ones come first, because the
// scheduler may meet them first, and spread them so that no gap is left for a large one.
func compareMovers(a, b *mover) int {
	if order := cmp.Or(cmp.Compare(a.turn, b.turn), a.deadline.Compare(b.deadline), cmp.Compare(a.requests.size(), b.requests.size())); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.pod.Spec.NodeName, b.pod.Spec.NodeName), cmp.Compare(a.pod.Namespace, b.pod.Namespace), cmp.Compare(a.pod.Name, b.pod.Name))
}

// movers lists the pods that need a place, in their order.
func (m *Map) movers(nodes map[string]Drain, askedToGo func(types.UID) bool) (movers []*mover) {
	moving := map[cluster.Workload]bool{}
	for name := range nodes {
		if m.hosts[name] == nil {
			continue
		}
		for uid, t := range m.hosts[name].tenants {
			moving[cluster.WorkloadOf(t.pod)] = true
			if turn, moves := turnOf(t.pod, askedToGo != nil && askedToGo(uid)); moves && m.departed[uid] == nil {
				movers = append(movers, m.newMover(t, turn))
			}
		}
	}
	for _, d := range m.departed {
		if d.successor == "" {
			movers = append(movers, m.newMover(d.tenant, committed))
		}
	}
	for _, t := range m.waiting {
		// Any other pod that the scheduler could not place may be held up by what a survey does not know.
		competes := !cluster.IsUnschedulable(t.pod) || t.pod.Status.NominatedNodeName != "" || moving[cluster.WorkloadOf(t.pod)]
		if competes && !cluster.IsTerminating(t.pod) && !cluster.BelongsToNode(t.pod) {
			movers = append(movers, m.newMover(t, committed))
		}
	}
	movers = slices.DeleteFunc(movers, (*mover).isHeadroom)
	slices.SortFunc(movers, compareMovers)
	return movers
}

// isHeadroom reports a pod that gives way, and for which no drain waits.
func (mv *mover) isHeadroom() bool {
	return GivesWay(mv.pod) && (mv.host == nil || (cluster.IsSucceededAtOnce(mv.pod) && !mv.drain.CanWait))
}

// turnOf is for a pod on a draining node.
func turnOf(pod *corev1.Pod, askedToGo bool) (t turn, moves bool) {
	switch {
	case !hasSuccessor(pod) || cluster.IsTerminating(pod):
		return 0, false
	case cluster.IsDetached(pod):
		return inTheWay, cluster.MayBlockReplacement(pod)
	case askedToGo:
		return committed, true
	case GivesWay(pod):
		return yielding, true
	case cluster.IsSucceededAtOnce(pod):
		return unwaiting, true
	}
	return patient, true
}

func (m *Map) newMover(t *tenant, turn turn) *mover {
	node := m.Node(t.pod.Spec.NodeName)
	return &mover{
		tenant: t, workload: cluster.WorkloadOf(t.pod), turn: turn,
		drain: m.asked[t.pod.Spec.NodeName], deadline: cluster.DeadlineOf(node), volumes: m.volumeAffinities(t.pod, node),
	}
}

// volumeAffinities takes a claim whose volume is not known for a cloud's disk, in the zone of the pod's node.
func (m *Map) volumeAffinities(pod *corev1.Pod, node *corev1.Node) (required []*corev1.NodeSelector) {
	for _, v := range pod.Spec.Volumes {
		// An ephemeral volume is made anew for the successor.
		if v.PersistentVolumeClaim == nil {
			continue
		}
		switch volume := m.volumes[types.NamespacedName{Namespace: pod.Namespace, Name: v.PersistentVolumeClaim.ClaimName}]; {
		case volume == nil && node != nil && node.Labels[corev1.LabelTopologyZone] != "":
			required = append(required, requiring(corev1.LabelTopologyZone, corev1.NodeSelectorOpIn, node.Labels[corev1.LabelTopologyZone]))
		case volume != nil && volume.Spec.NodeAffinity != nil && volume.Spec.NodeAffinity.Required != nil:
			required = append(required, volume.Spec.NodeAffinity.Required)
		}
	}
	return required
}

func requiring(key string, operator corev1.NodeSelectorOperator, values ...string) *corev1.NodeSelector {
	requirement := corev1.NodeSelectorRequirement{Key: key, Operator: operator, Values: values}
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{requirement}}}}
}

// selector says which nodes have the labels that the pod and its volumes ask for.
func (mv *mover) selector() func(*corev1.Node) bool {
	selects := selectorOf(mv.pod)
	volumes := make([]*nodeaffinity.LazyErrorNodeSelector, len(mv.volumes))
	for i, required := range mv.volumes {
		volumes[i] = nodeaffinity.NewLazyErrorNodeSelector(required)
	}
	return func(node *corev1.Node) bool {
		return selects(node) && !slices.ContainsFunc(volumes, func(required *nodeaffinity.LazyErrorNodeSelector) bool {
			matches, _ := required.Match(node) // one that cannot be parsed matches nothing
			return !matches
		})
	}
}

// suitability says which hosts the pod may run on, whether or not they have room.
func (mv *mover) suitability() func(*host) bool {
	selects, allows := mv.selector(), mv.filter(mv.pod)
	return func(h *host) bool {
		if mv.drain.AvoidsNodesAtRisk && cluster.IsAtRisk(h.node) {
			return false
		}
		portIsTaken := slices.ContainsFunc(mv.ports, func(port hostPort) bool { return h.ports[port] > 0 })
		return !portIsTaken && allows(h) && selects(h.node) && Tolerates(mv.pod, h.node.Spec.Taints)
	}
}

// isPinned reports a pod that only its own node can run: no other has the labels, and neither would a new one like it.
func (m *Map) isPinned(mv *mover) bool {
	own, selects := m.Node(mv.pod.Spec.NodeName), mv.selector()
	if own == nil || !selects(own) {
		return false
	}
	const otherName = "another-node"
	twin := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: otherName, Labels: maps.Clone(own.Labels)}}
	for key, value := range own.Labels {
		// Drivers of local volumes have labels of their own for the node's name.
		if value == own.Name || value == own.Labels[corev1.LabelHostname] {
			twin.Labels[key] = otherName
		}
	}
	if selects(twin) {
		return false
	}
	for _, h := range m.hosts {
		if h.node != nil && h.node != own && selects(h.node) {
			return false
		}
	}
	return true
}
