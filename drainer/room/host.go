package room

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/lastcall/lastcall/drainer/cluster"
)

// host is a node, and what its pods take of it.
type host struct {
	name string
	// node is nil while only its pods are known.
	node *corev1.Node
	// free includes what is yielded: the requests of the pods that give way.
	free, yielded amounts
	// taken says how much more a pod could have by preempting, for each priority.
	taken   map[int32]*amounts
	ports   map[hostPort]int64
	tenants map[types.UID]*tenant
}

type hostPort struct {
	number   int32
	protocol corev1.Protocol
}

// tenant is a pod, with what is costly to work out from it.
type tenant struct {
	pod *corev1.Pod
	// host is nil for a pod that has no node.
	host     *host
	requests amounts
	ports    []hostPort
	// repels are the terms of its required anti-affinity.
	repels []term
}

func newTenant(pod *corev1.Pod) *tenant {
	t := &tenant{pod: pod, requests: takenBy(pod), repels: termsOf(pod, cluster.RequiredAntiAffinity(pod))}
	for _, port := range hostPortsOf(pod) {
		t.ports = append(t.ports, hostPort{port.HostPort, port.Protocol})
	}
	return t
}

func hostPortsOf(pod *corev1.Pod) (ports []corev1.ContainerPort) {
	for i := range pod.Spec.Containers {
		for _, port := range pod.Spec.Containers[i].Ports {
			if port.HostPort != 0 {
				ports = append(ports, port)
			}
		}
	}
	return ports
}

func priorityOf(pod *corev1.Pod) int32 { return ptr.Deref(pod.Spec.Priority, 0) }

// take gives a pod its requests and ports or, if times is -1, takes them back.
func (h *host) take(t *tenant, times int64) {
	if GivesWay(t.pod) {
		h.yielded.add(t.requests, times)
		return
	}
	h.takeAt(priorityOf(t.pod), t.requests, times)
	for _, port := range t.ports {
		if h.ports == nil {
			h.ports = map[hostPort]int64{}
		}
		h.ports[port] += times
	}
}

func (h *host) takeAt(priority int32, requests amounts, times int64) {
	if h.taken[priority] == nil {
		h.taken[priority] = &amounts{}
	}
	h.taken[priority].add(requests, times)
	h.free.add(requests, -times)
}

// holds reports whether there is room for requests, once the pods below a priority have been preempted.
func (h *host) holds(requests *amounts, preemptsBelow int32) bool {
	if preemptsBelow <= reservedPriority {
		return h.free.holds(requests)
	}
	var free amounts
	free.add(h.free, 1)
	for priority, taken := range h.taken {
		if priority < preemptsBelow {
			free.add(*taken, 1)
		}
	}
	return free.holds(requests)
}

// holdsUnpreempted reports whether there is room for requests beside all the pods that are there.
func (h *host) holdsUnpreempted(requests *amounts) bool {
	var free amounts
	free.add(h.free, 1)
	free.add(h.yielded, -1)
	return free.holds(requests)
}

// domain is the value of a topology label, which the nodes of one zone or the like share.
func (h *host) domain(key string) (value string, labelled bool) {
	if h.node != nil {
		value, labelled = h.node.Labels[key]
	}
	return value, labelled
}
