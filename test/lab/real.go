package lab

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastcall/lastcall/test/cloud"
)

// RealNode makes room for a real kubelet, which must register itself under this name and
// with [WorldLabel]. The lab only watches it: the score has the times of its pods' removal,
// but not their readiness or fate, and the methods for power do not reach it.
func (w *World) RealNode(name string, machine cloud.Machine) *Node {
	n := &Node{Name: name, Machine: machine, world: w, real: true, pods: map[types.UID]*corev1.Pod{}}
	n.power, n.cut = context.WithCancel(w.Lab.ctx)
	w.Lab.kubelets.nodes.Store(n.Name, n)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.nodes = append(w.nodes, n)
	return n
}
